"""The store in one SQLite file, for one machine."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import apsw

from longrein.core.errors import StoreFault
from longrein.store.database import BUSY_TIMEOUT_MS, Database

_SETTINGS = """
    PRAGMA synchronous = FULL;
    -- A commit writes whole pages, of which most hold one small change.
    PRAGMA page_size = 1024; PRAGMA wal_autocheckpoint = 4000;
    -- It holds each savepoint's old pages, which are of no use after a crash.
    PRAGMA temp_store = MEMORY;
    -- In KB. The indexes of a tree of 10,000 tasks fit.
    PRAGMA cache_size = -16000
"""
# A busy supervisor lets go of the lock only for moments. SQLite's own waits grow to 100 ms, and miss them for seconds.
RETRY_MS = 0.5
# Most locks are held for one commit, so the first tries come sooner.
SOONER_TRIES = 10


class Sqlite(Database):
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.name, self.now = str(path), clock
        # For each transaction that is open, outermost first, the number of changes at its start.
        self._begun: list[int] = []
        # Whether it began inside the commit that others share, and whether a part of it has failed.
        self._shared = self._spoiled = False
        self._lost: StoreFault | None = None
        try:
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            self._connection = apsw.Connection(str(path))
            self._cursor = self._connection.cursor()
        except (OSError, apsw.Error) as error:
            raise self._fault(error) from None
        self._connection.set_busy_handler(_try_again)
        # Or a statement with a parameter in its LIMIT, or one that a partial index tests, is compiled at every use.
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        self.execute(_SETTINGS)
        if not self._is_current():
            self._use_wal()
            self._migrate()

    def execute(self, sql: str, values: Mapping[str, Any] | None = None) -> list[Any]:
        if self._lost:
            raise self._lost
        shared = self.defer and self._connection.in_transaction
        try:
            return self._cursor.execute(sql, values).fetchall()
        except apsw.Error as error:
            if shared and not self._connection.in_transaction:
                # Other writers' work was rolled back with this, and they must never be told that it is on disk.
                self._lost = self._fault(error)
            raise self._fault(error) from None

    def transaction(self, within: str | None = None) -> AbstractContextManager[None]:
        return self

    def __enter__(self) -> None:
        if not self._begun:
            self._shared, self._spoiled = self._connection.in_transaction, False
            self.execute("SAVEPOINT step" if self._shared else "BEGIN IMMEDIATE")
        self._begun.append(self._connection.total_changes())

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        changes, connection = self._begun.pop(), self._connection
        if self._begun:
            # A part has no savepoint, which would copy every page that it touches. If it fails halfway, so does all.
            if failure and (connection.total_changes() != changes or not connection.in_transaction):
                self._spoiled = True
        elif failure or self._spoiled:
            if connection.in_transaction:  # A full disk may already have rolled everything back.
                self.execute("ROLLBACK TO step; RELEASE step" if self._shared else "ROLLBACK")
            if not failure:
                raise StoreFault(f"Cannot use the store {self.name}: a part of a transaction failed.")
        else:
            if self._shared:
                self.execute("RELEASE step")
            (self.defer or self.commit)()

    @property
    def uncommitted(self) -> bool:
        return self._connection.in_transaction

    def commit(self) -> None:
        self.execute("COMMIT")

    def announce(self, task: str) -> None:
        """There is no other machine. On this one, clients knock at the supervisor's socket."""

    def enlist(self, *, alone: bool) -> None:
        """The lock on supervisor.pid has settled that."""

    def compact(self) -> None:
        """Rewrites the file and empties its log, so that nothing which was deleted can be read from either."""
        self.execute("PRAGMA temp_store = FILE; VACUUM; PRAGMA temp_store = MEMORY")
        if self.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreFault(f"Another program is reading {self.name}, so its log still has old content. Try again.")

    def close(self) -> None:
        self._connection.close()

    def _use_wal(self) -> None:
        # This one statement ignores the busy timeout, and several first runs may reach it together.
        deadline = time.monotonic() + BUSY_TIMEOUT_MS / 1000
        while True:
            try:
                self._connection.pragma("journal_mode", "wal")
                return
            except apsw.Error as error:
                if not isinstance(error, apsw.BusyError) or time.monotonic() > deadline:
                    raise self._fault(error) from None
                time.sleep(0.01)

    def _has_tables(self) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'"))

    def _fault(self, error: Exception) -> StoreFault:
        advice = ""
        if isinstance(error, apsw.FullError | apsw.IOError):
            advice = " The disk may be full: free some space, and tasks go on from their last record."
        elif isinstance(error, apsw.CorruptError | apsw.NotADBError):
            advice = " The file is damaged and was left as it is: restore it from a backup, or move it aside."
        return StoreFault(f"Cannot use the store {self.name}: {error}.{advice}")


def _try_again(tries: int) -> bool:
    time.sleep(RETRY_MS / 1000 * min(1, tries / SOONER_TRIES))
    return tries * RETRY_MS < BUSY_TIMEOUT_MS
