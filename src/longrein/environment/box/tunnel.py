"""Connections made inside a box, carried to the host through the executor's one pipe."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from longrein.core.ports import Stream
from longrein.environment.box import executor

log = logging.getLogger(__name__)


class Tunnelled:
    """The host's end of one connection."""

    def __init__(self, id: int, send: Callable[..., None]) -> None:
        self._id, self._send, self._ended = id, send, False
        self.received: asyncio.Queue[bytes] = asyncio.Queue()
        self.room = asyncio.Semaphore(executor.WINDOW)

    async def read(self) -> bytes:
        if self._ended:
            return b""
        data = await self.received.get()
        self._ended = not data
        self._send("taken", self._id)
        return data

    async def write(self, data: bytes) -> None:
        for start in range(0, len(data) or 1, executor.CHUNK):
            await self.room.acquire()
            self._send("transmit", self._id, data[start : start + executor.CHUNK])

    async def drain(self) -> None:
        for _ in range(executor.WINDOW):
            await self.room.acquire()


class Tunnel:
    def __init__(self, send: Callable[..., None]) -> None:
        self._send = send
        self.servers: dict[int, Callable[[Stream], Awaitable[None]]] = {}
        self._open: dict[int, tuple[Tunnelled, asyncio.Task[None]]] = {}

    def deliver(self, id: int, kind: int, payload: bytes) -> None:
        if kind == executor.ACCEPTED and id not in self._open:
            stream = Tunnelled(id, self._send)
            job = asyncio.create_task(self._serve(int(payload), stream))
            self._open[id] = stream, job
            job.add_done_callback(lambda _: self._forget(id))
        elif id in self._open:
            stream, job = self._open[id]
            if kind == executor.SENT:
                stream.room.release()
            elif kind == executor.RECEIVED and stream.received.qsize() < executor.WINDOW:
                stream.received.put_nowait(payload)
            else:
                job.cancel()

    def close(self) -> None:
        for _, job in self._open.values():
            job.cancel()

    async def closed(self) -> None:
        if jobs := [job for _, job in self._open.values()]:
            await asyncio.wait(jobs)

    async def _serve(self, port: int, stream: Tunnelled) -> None:
        try:
            await self.servers[port](stream)
            await stream.drain()
        except OSError:
            return  # The other end has gone, which the box learns from the hang-up.
        except Exception:
            log.exception("A connection from a box met an error that nothing expected")

    def _forget(self, id: int) -> None:
        del self._open[id]
        self._send("hang_up", id)
