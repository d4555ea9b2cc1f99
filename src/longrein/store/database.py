"""A connection to SQLite: named queries, nested transactions and numbered migrations."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import apsw

from longrein.core.errors import StoreFault

HERE = Path(__file__).parent
BUSY_TIMEOUT_MS = 30_000


@cache
def queries() -> dict[str, str]:
    text = "".join(path.read_text() for path in (HERE / "sql").iterdir())
    parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], (sql.strip() for sql in parts[2::2]), strict=True))


class Database:
    def __init__(self, path: Path, clock: Callable[[], float] = time.time) -> None:
        self.path, self.now = path, clock
        # Set by a process that wants its writers to share commits: it then owes a call to `commit`.
        self.defer: Callable[[], None] | None = None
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
        self._migrate()

    def run(self, query: str, /, **values: object) -> list[Any]:
        """The rows of a query in `sql/`."""
        return self.execute(queries()[query], values)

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
    def transaction(self) -> Iterator[None]:
        """All or nothing, with the only right to write. Nothing may be awaited inside it."""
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

    def compact(self) -> None:
        """Rewrites the file and empties its log, so that nothing which was deleted can be read from either."""
        self.execute("VACUUM")
        if self.execute("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            raise StoreFault(f"Another program is reading {self.path}, so its log still has old content. Try again.")

    def close(self) -> None:
        self._connection.close()

    def _migrate(self) -> None:
        known = {path.stem: path for path in sorted((HERE / "migrations").iterdir())}
        if self._applied() == known.keys():
            return
        self._use_wal()
        with self.transaction():
            self.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            applied = self._applied()
            if applied - known.keys():
                raise StoreFault(f"{self.path} was written by a newer Longrein. Upgrade to open it.")
            for name, path in known.items():
                if name not in applied:
                    self.execute(path.read_text())
                    self.execute("INSERT INTO migrations (name) VALUES (:name)", {"name": name})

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

    def _applied(self) -> set[str]:
        if not self.execute("SELECT 1 FROM sqlite_schema WHERE name = 'migrations'"):
            return set()
        return {name for (name,) in self.execute("SELECT name FROM migrations")}

    def _fault(self, error: Exception) -> StoreFault:
        advice = ""
        if isinstance(error, apsw.FullError | apsw.IOError):
            advice = " The disk may be full: free some space, and tasks go on from their last record."
        elif isinstance(error, apsw.CorruptError | apsw.NotADBError):
            advice = " The file is damaged and was left as it is: restore it from a backup, or move it aside."
        return StoreFault(f"Cannot use the store {self.path}: {error}.{advice}")
