"""The store in one SQLite file, for one machine."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import apsw

from longrein.core.errors import StoreFault
from longrein.store.database import BUSY_TIMEOUT_MS, Database


class Sqlite(Database):
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.name, self.now = str(path), clock
        self._depth = 0
        self._lost: StoreFault | None = None
        try:
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
            self._connection = apsw.Connection(str(path))
        except (OSError, apsw.Error) as error:
            raise self._fault(error) from None
        self._connection.set_busy_timeout(BUSY_TIMEOUT_MS)
        self.execute("PRAGMA synchronous = FULL")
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

    @contextmanager
    def transaction(self, within: str | None = None) -> Iterator[None]:
        if not self._connection.in_transaction:
            self.execute("BEGIN IMMEDIATE")
        self.execute("SAVEPOINT step")
        self._depth += 1
        try:
            yield
        except BaseException:
            # A full disk may already have rolled everything back.
            if self._connection.in_transaction:
                self.execute("ROLLBACK TO step")
            raise
        finally:
            self._depth -= 1
            if self._connection.in_transaction:
                self.execute("RELEASE step")
                if not self._depth:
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
        self.execute("VACUUM")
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
