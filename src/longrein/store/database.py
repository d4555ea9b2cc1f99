"""What the store asks of a database: named queries, nested transactions and numbered migrations."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Any

from longrein.core.errors import StoreFault

HERE = Path(__file__).parent
BUSY_TIMEOUT_MS = 30_000


@cache
def queries() -> dict[str, str]:
    text = "".join(path.read_text() for path in (HERE / "sql").iterdir())
    parts = re.split(r"^-- name: (\w+)$", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], (sql.strip() for sql in parts[2::2]), strict=True))


class Database(ABC):
    # What errors call it. It holds no password.
    name: str
    now: Callable[[], float]
    # Set by a process that lets its writers share commits: once this is called, it owes a call to `commit`.
    defer: Callable[[], None] | None = None

    def run(self, query: str, /, **values: object) -> list[Any]:
        """The rows of a query in `sql/`."""
        return self.execute(queries()[query], values)

    @abstractmethod
    def execute(self, sql: str, values: Mapping[str, Any] | None = None) -> list[Any]: ...

    @abstractmethod
    def transaction(self, within: str | None = None) -> AbstractContextManager[None]:
        """All or nothing, with the only right to write. Nothing may be awaited inside it.

        One inside another is a part of it: let its errors end the outer one too.
        One that stays `within` the tree of this task may run beside those of other trees.
        """

    @property
    @abstractmethod
    def uncommitted(self) -> bool: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def announce(self, task: str) -> None:
        """Once the transaction commits, other machines hear that there is news of this task."""

    @abstractmethod
    def enlist(self, *, alone: bool) -> None:
        """Says that this process runs tasks, perhaps as the only one. A StoreFault if another contradicts that."""

    @abstractmethod
    def compact(self) -> None:
        """Gives up the space of what was deleted."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _has_tables(self) -> bool: ...

    def _in_dialect(self, migration: str) -> str:
        return migration

    def _is_current(self) -> bool:
        return self._applied() == _migrations().keys()

    def _migrate(self) -> None:
        with self.transaction():
            self.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            known, applied = _migrations(), self._applied()
            if applied - known.keys():
                raise StoreFault(f"{self.name} was written by a newer Longrein. Upgrade to open it.")
            for name, path in known.items():
                if name not in applied:
                    self.execute(self._in_dialect(path.read_text()))
                    self.execute("INSERT INTO migrations (name) VALUES (:name)", {"name": name})

    def _applied(self) -> set[str]:
        return {name for (name,) in self.execute("SELECT name FROM migrations")} if self._has_tables() else set()


def _migrations() -> dict[str, Path]:
    return {path.stem: path for path in sorted((HERE / "migrations").iterdir())}
