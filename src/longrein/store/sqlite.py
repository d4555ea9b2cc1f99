"""The store in one SQLite file, for one machine."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import apsw

from longrein.core.errors import StoreFault
from longrein.store.database import BUSY_TIMEOUT_MS, Database

# The indexes of a tree of 10,000 tasks fit.
CACHE_KB = 16_000
# A busy supervisor lets go of the lock only for moments. SQLite's own waits grow to 100 ms, and miss them for seconds.
RETRY_MS = 0.5


class Sqlite(Database):
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.name, self.now = str(path), clock
        self._inside = self._spoiled = False
        self._lost: StoreFault | None = None
        try:
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            self._connection = apsw.Connection(str(path))
        except (OSError, apsw.Error) as error:
            raise self._fault(error) from None
        self._connection.set_busy_handler(_try_again)
        # Or a statement with a parameter in its LIMIT, or one that a partial index tests, is compiled at every use.
        self._connection.config(apsw.SQLITE_DBCONFIG_ENABLE_QPSG, 1)
        # Temporary storage holds each savepoint's old pages, which are of no use after a crash.
        self.execute(f"PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; PRAGMA cache_size = -{CACHE_KB}")
        if not self._is_current():
            self._use_wal()
            self._migrate()

    def execute(self, sql: str, values: Mapping[str, Any] | None = None) -> list[Any]:
        if self._lost:
            raise self._lost
        shared = self.defer and self._connection.in_transaction
        try:
            return self._connection.execute(sql, values).fetchall()
        except apsw.Error as error:
            if shared and not self._connection.in_transaction:
                # Other writers' work was rolled back with this, and they must never be told that it is on disk.
                self._lost = self._fault(error)
            raise self._fault(error) from None

    def transaction(self, within: str | None = None) -> AbstractContextManager[None]:
        return self._part() if self._inside else self._whole()

    @contextmanager
    def _whole(self) -> Iterator[None]:
        shared = self._connection.in_transaction
        self.execute("SAVEPOINT step" if shared else "BEGIN IMMEDIATE")
        self._inside, self._spoiled = True, False
        try:
            yield
            if self._spoiled:
                raise StoreFault(f"Cannot use the store {self.name}: a part of a transaction failed.")
        except BaseException:
            # A full disk may already have rolled everything back.
            if self._connection.in_transaction:
                self.execute("ROLLBACK TO step; RELEASE step" if shared else "ROLLBACK")
            raise
        finally:
            self._inside = False
        if shared:
            self.execute("RELEASE step")
        (self.defer or self.commit)()

    @contextmanager
    def _part(self) -> Iterator[None]:
        """It has no savepoint, which would copy every page that it touches. If it fails halfway, so does the whole."""
        changes = self._connection.total_changes()
        try:
            yield
        except BaseException:
            self._spoiled |= self._connection.total_changes() != changes or not self._connection.in_transaction
            raise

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
    time.sleep(RETRY_MS / 1000)
    return tries * RETRY_MS < BUSY_TIMEOUT_MS
