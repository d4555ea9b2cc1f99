"""Sends notifications and traces from a durable outbox, beside the work and never in its way.

What to tell of is found in the ledgers, so a crash loses nothing. A crash just after sending may repeat one message.
"""

import asyncio
import hashlib
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec

from longrein.core import chat
from longrein.core.config import Config, TelemetryConfig
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.outbound import notices, traces
from longrein.store import Store

log = logging.getLogger(__name__)

POLL_S = 0.5
# A request lasts less than the first wait, so two supervisors on one store do not both send a message.
FIRST_RETRY_S, LONGEST_RETRY_S = 10, 600
# After a day, news is no longer news.
KEEP_S = 24 * 3600
# An event may be committed a while after its time was taken.
OVERLAP_S = 120
# How long a supervisor that is stopping goes on to further messages.
CLOSE_S = 5


class Destination(NamedTuple):
    # Its place in the config. Logs give this, and the store its `digest`: the address may hold a secret.
    label: str
    digest: str
    kinds: tuple[str, ...]
    # The message to store for a task's news, or None if it is not for this destination.
    message: Callable[[Store, Task], str | None]
    # Reads what it needs from the store, and returns the blocking call that sends a message.
    prepare: Callable[[Store, str], Callable[[], bool]]


def destinations(config: Config) -> list[Destination]:
    found = [
        Destination(f"notify.urls[{number}]", _digest(url), config.notify.on, _notice, partial(_notifying, url))
        for number, url in enumerate(config.notify.urls)
    ]
    if endpoint := config.telemetry.endpoint:
        tracing = partial(_tracing, config.telemetry)
        found.append(Destination("telemetry", _digest(endpoint), ("ended",), lambda _, task: task.id, tracing))
    return found


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._destinations: dict[str, Destination] = {}
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._config: Config | None = None
        self._closing, self._closes_at = asyncio.Event(), math.inf

    def tick(self, config: Config) -> None:
        """Follows the config. Each destination has its own job, so one that hangs delays no other."""
        if config is self._config:
            return
        self._config = config
        self._destinations = {destination.digest: destination for destination in destinations(config)}
        for digest in self._destinations:
            if digest not in self._jobs or self._jobs[digest].done():
                self._write("open_destination", destination=digest, now=self._store.db.now())
                self._jobs[digest] = asyncio.create_task(self._serve(digest))

    @property
    def pending(self) -> bool:
        """Whether a message is still to be sent."""
        return any(self._store.db.run("next_to_send", destination=digest) for digest in self._destinations)

    def alarm(self, id: str, text: str) -> None:
        """An alarm with the same `id` is sent once a day at most."""
        now, message = self._store.db.now(), msgspec.json.encode(notices.of_alarm(text)).decode()
        for digest, destination in self._destinations.items():
            if "alarm" in destination.kinds:
                self._write("post", destination=digest, subject=f"alarm/{id}", message=message, at=now, due=now)

    async def close(self) -> None:
        """Sends what is due for a few seconds, and leaves the rest to the next supervisor.

        A message that is on its way cannot be called back, so its answer is awaited, or it would be sent again.
        """
        self._closing.set()
        self._closes_at = time.monotonic() + CLOSE_S
        await asyncio.gather(*self._jobs.values(), return_exceptions=True)

    async def _serve(self, digest: str) -> None:
        expired_at = 0.0
        while destination := self._destinations.get(digest):
            last = self._closing.is_set()
            try:
                if (now := self._store.db.now()) - expired_at > LONGEST_RETRY_S:
                    self._write("expire_outbox", before=now - KEEP_S)
                    expired_at = now
                self._collect(destination)
                while await self._send_next(destination) and time.monotonic() < self._closes_at:
                    pass
            except Exception as error:
                log.warning("The outbox for %s met a %s, and goes on.", destination.label, type(error).__name__)
            if last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), POLL_S)

    def _collect(self, destination: Destination) -> None:
        store, digest = self._store, destination.digest
        ((since,),) = store.db.run("destination_since", destination=digest)
        since = max(since, store.db.now() - KEEP_S + OVERLAP_S)
        news = [
            row
            for kind in destination.kinds
            for row in store.db.run("news_for", destination=digest, kind=kind, since=since)
        ]
        if not news:
            return
        with store.db.transaction():
            for id, seq, at, kind in news:
                task = store.get(id)
                # A request that was answered meanwhile is not worth a message.
                stale = kind == "asked" and task.request != next(store.entries(id, seq - 1)).event
                message = None if stale else destination.message(store, task)
                due = at if message else None
                store.db.run("post", destination=digest, subject=f"{id}/{seq}", message=message or "", at=at, due=due)
            store.db.run("advance_destination", destination=digest, since=store.db.now() - OVERLAP_S)

    async def _send_next(self, destination: Destination) -> bool:
        """False when nothing more should be tried just now."""
        now = self._store.db.now()
        rows = self._store.db.run("next_to_send", destination=destination.digest)
        if not rows or rows[0][-1] > now:
            return False
        subject, message, attempts, _ = rows[0]
        row = {"destination": destination.digest, "subject": subject}
        wait_s = min(FIRST_RETRY_S * 2 ** min(attempts, 10), LONGEST_RETRY_S)
        if not self._write("attempt_sending", **row, attempts=attempts, due=now + wait_s):
            return True
        try:
            sent, why = await asyncio.to_thread(destination.prepare(self._store, message)), "it was not accepted"
        except Problem as problem:
            sent, why = False, str(problem)
        if sent:
            self._write("mark_sent", **row)
        else:
            log.warning("Cannot send %s to %s: %s. Next try in %d s.", subject, destination.label, why, wait_s)
        return sent

    def _write(self, query: str, **values: object) -> list[object]:
        with self._store.db.transaction():
            return self._store.db.run(query, **values)


def _digest(address: str) -> str:
    return hashlib.sha256(address.encode()).hexdigest()[:16]


def _notice(store: Store, task: Task) -> str | None:
    """A child's ending is its parent's business, and whoever chats is at the keyboard already."""
    if (task.ended and task.parent) or (task.request and task.request.topic == chat.TOPIC):
        return None
    return msgspec.json.encode(notices.of_task(task, store.spend(task))).decode()


def _notifying(url: str, _: Store, message: str) -> Callable[[], bool]:
    return partial(notices.send, url, msgspec.json.decode(message, type=notices.Notice))


def _tracing(config: TelemetryConfig, store: Store, id: str) -> Callable[[], bool]:
    task = store.find(id)
    return partial(traces.send, config, task.root, list(traces.spans(task, store.entries(id))))
