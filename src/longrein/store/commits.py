"""Group commit: what the sessions write within a few turns of the event loop reaches the disk together."""

import asyncio
from collections.abc import Callable

from longrein.store.database import Database

# How long a write that nobody waits for may wait for company. It is enough for a child's end, its parent's next move
# and the next child's claim. Turns in which nothing happens take microseconds.
MOST_TURNS = 10


class GroupCommit:
    def __init__(self, db: Database, on_commit: Callable[[], None], on_failure: Callable[[Exception], None]) -> None:
        self._db, self._on_commit, self._on_failure = db, on_commit, on_failure
        self._pending: asyncio.Event | None = None
        self._turns_left = 0
        self._failure: Exception | None = None
        db.defer = self._schedule

    async def durable(self) -> None:
        """Returns when everything written so far is on disk."""
        if self._pending:
            self._turns_left = 0
            await self._pending.wait()
        if self._failure:
            raise self._failure

    def _schedule(self) -> None:
        if not self._pending:
            self._pending, self._turns_left = asyncio.Event(), MOST_TURNS
            asyncio.get_running_loop().call_soon(self._commit, self._pending)

    def _commit(self, done: asyncio.Event) -> None:
        if self._turns_left:
            self._turns_left -= 1
            asyncio.get_running_loop().call_soon(self._commit, done)
            return
        self._pending = None
        try:
            self._db.commit()
        except Exception as error:
            self._failure = error
            self._on_failure(error)
        else:
            self._on_commit()
        done.set()
