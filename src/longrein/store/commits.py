"""Group commit: all that the sessions write in one turn of the event loop reaches the disk together."""

import asyncio
from collections.abc import Callable

from longrein.store.database import Database


class GroupCommit:
    def __init__(self, db: Database, on_commit: Callable[[], None], on_failure: Callable[[Exception], None]) -> None:
        self._db, self._on_commit, self._on_failure = db, on_commit, on_failure
        self._pending: asyncio.Event | None = None
        self._failure: Exception | None = None
        db.defer = self._schedule

    async def durable(self) -> None:
        """Returns when everything written so far is on disk."""
        if self._pending:
            await self._pending.wait()
        if self._failure:
            raise self._failure

    def _schedule(self) -> None:
        if not self._pending:
            self._pending = asyncio.Event()
            asyncio.get_running_loop().call_soon(self._commit, self._pending)

    def _commit(self, done: asyncio.Event) -> None:
        self._pending = None
        try:
            self._db.commit()
        except Exception as error:
            self._failure = error
            self._on_failure(error)
        else:
            self._on_commit()
        done.set()
