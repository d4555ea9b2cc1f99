"""The client for asyncio programs. It holds no logic: each call is the blocking client's, made in a thread."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any, Concatenate

from longrein.client.client import Client
from longrein.core.events import Entry
from longrein.core.task import Task
from longrein.settings.places import Places


class _Thread:
    """A blocking client, and the one thread that may use it."""

    def __init__(self, client: Client) -> None:
        self.client, self.executor = client, ThreadPoolExecutor(1, "longrein")

    async def run[T](self, function: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self.executor.submit(function))


def _awaited[**P, T](
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    async def call(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.call(method, *args, **kwargs)

    return wraps(method)(call)


def _iterated[**P, T](
    method: Callable[Concatenate[Client, P], Iterator[T]],
) -> Callable[Concatenate[AsyncClient, P], AsyncIterator[T]]:
    async def iterate(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> AsyncIterator[T]:
        with self._borrowed() as thread:
            items = await thread.run(partial(method, thread.client, *args, **kwargs))
            while (item := await thread.run(lambda: next(items, None))) is not None:
                yield item

    return wraps(method)(iterate)


class AsyncClient:
    """Calls may run side by side. Cancelling one stops the waiting, and never the task."""

    def __init__(
        self, folder: str | Path = ".", *, home: str | Path | Places | None = None, by: str | None = None
    ) -> None:
        self._client = partial(Client, Path(folder).absolute(), home=home, by=by)
        self._threads: list[_Thread] = []
        self._idle: list[_Thread] = []

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        threads, self._threads, self._idle = self._threads, [], []
        for thread in threads:
            await thread.run(thread.client.close)
            thread.executor.shutdown(wait=False)

    async def call[**P, T](
        self, function: Callable[Concatenate[Client, P], T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Runs any function that takes a blocking client first."""
        with self._borrowed() as thread:
            return await thread.run(partial(function, thread.client, *args, **kwargs))

    preview = _awaited(Client.preview)
    submit = _awaited(Client.submit)
    submit_all = _awaited(Client.submit_all)
    get = _awaited(Client.get)
    tasks = _awaited(Client.tasks)
    inbox = _awaited(Client.inbox)
    needing_a_person = _awaited(Client.needing_a_person)
    report = _awaited(Client.report)
    diff = _awaited(Client.diff)
    approve = _awaited(Client.approve)
    reject = _awaited(Client.reject)
    answer = _awaited(Client.answer)
    steer = _awaited(Client.steer)
    revoke = _awaited(Client.revoke)
    cancel = _awaited(Client.cancel)
    pause = _awaited(Client.pause)
    resume = _awaited(Client.resume)
    apply = _awaited(Client.apply)
    events = _iterated(Client.events)
    follow = _iterated(Client.follow)

    async def stream(self, id: str, after: int = 0) -> AsyncIterator[Entry]:
        async for task in self.follow(id):
            for entry in await self.call(_entries, task, after):
                after = entry.seq
                yield entry

    async def wait(self, id: str, timeout_s: float | None = None) -> Task:
        # Step by step, so that no thread is left waiting after a cancel.
        async with asyncio.timeout(timeout_s):
            async for task in self.follow(id):
                last = task
        return last

    @contextmanager
    def _borrowed(self) -> Iterator[_Thread]:
        if not self._idle:
            self._threads.append(_Thread(self._client()))
            self._idle.append(self._threads[-1])
        thread = self._idle.pop()
        try:
            yield thread
        finally:
            if thread in self._threads:
                self._idle.append(thread)


def _entries(client: Client, task: Task, after: int) -> list[Entry]:
    return list(client.store.entries(task.id, after))
