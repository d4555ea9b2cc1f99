"""The store in PostgreSQL, which many machines can share."""

import math
import re
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import FloatLoader

from longrein.core.errors import Problem, StoreFault
from longrein.store.database import BUSY_TIMEOUT_MS, Database

# A restart of the server is waited out, once. After that each statement tries to connect, and fails at once.
PATIENCE_S, RETRY_S = 20, 0.2
# A machine that is suspended or cut off in a transaction keeps the others from writing for no longer than this.
SILENCE_MS = 8000
CHANNEL = "longrein"
# Advisory locks: on the whole store, on a tree of tasks, and on the right to run tasks.
STORE, TREE, RUNNING = 0x4C52_0001, 0x4C52_0002, 0x4C52_0003

_DEFAULTS = {"connect_timeout": 5, "tcp_user_timeout": 30_000, "keepalives_idle": 10, "application_name": "longrein"}
_CLOCK = "SELECT date_part('epoch', clock_timestamp())"
_SETTINGS = f"""
    SET lock_timeout = {BUSY_TIMEOUT_MS}; SET idle_in_transaction_session_timeout = {SILENCE_MS};
    SET tcp_user_timeout = {SILENCE_MS}; SET default_transaction_isolation = 'read committed'
"""
_LOCK_STORE = f"{_CLOCK} FROM pg_advisory_xact_lock({STORE}, 0)"
_LOCK_TREE = f"""{_CLOCK} FROM pg_advisory_xact_lock_shared({STORE}, 0) AS store,
    LATERAL (SELECT store, pg_advisory_xact_lock({TREE}, hashtext((SELECT root FROM tasks WHERE id = :id))) OFFSET 0) t
"""
# With `@` or `/` unescaped in a password, a part of it would be taken for the host, and errors would show it.
_URL = re.compile(r"postgres(ql)?://([^@/]*@)?[^@]*")


class Postgres(Database):
    """Each transaction commits by itself, whatever `defer` is: the server groups the commits of all machines."""

    # When a lost connection was last made again, by `time.monotonic`.
    back_at = -math.inf

    def __init__(self, url: str) -> None:
        self._options, self.name = _read(url)
        self.now = lambda: time.monotonic() + self._offset
        self._depth, self._lost_at = 0, 0.0
        # What a new connection must run to be like the old one.
        self._standing: list[str] = []
        self._one_at_a_time = threading.RLock()
        try:
            self._connect()
        except psycopg.Error as error:
            raise self._fault(error) from None
        if not self._is_current():
            self._migrate()

    def execute(self, sql: str, values: Mapping[str, Any] | None = None) -> list[Any]:
        """Outside a transaction, a statement must be safe to repeat."""
        text, names = _numbered(sql)
        given = [_storable(values[name]) for name in names] if values else None
        with self._one_at_a_time:
            while True:
                try:
                    if self._connection.closed and not self._depth:
                        self._connect()
                        self.back_at = time.monotonic()
                    cursor = self._connection.execute(text, given)
                    return cursor.fetchall() if cursor.description else []
                except psycopg.Error as error:
                    self._lost_at = self._lost_at or time.monotonic() * self._connection.closed
                    if self._depth or not self._connection.closed or time.monotonic() > self._lost_at + PATIENCE_S:
                        raise self._fault(error) from None
                    time.sleep(RETRY_S)

    @contextmanager
    def transaction(self, within: str | None = None) -> Iterator[None]:
        nested = bool(self._depth)
        self.execute("SAVEPOINT step" if nested else "BEGIN")
        self._depth += 1
        try:
            if not nested:
                self._set_clock(self.execute(_LOCK_TREE if within else _LOCK_STORE, {"id": within})[0][0])
            yield
            self.execute("RELEASE step") if nested else self.commit()
        except BaseException:
            with suppress(StoreFault):  # A broken connection has rolled back already.
                self.execute("ROLLBACK TO step; RELEASE step" if nested else "ROLLBACK")
            raise
        finally:
            self._depth -= 1

    @property
    def uncommitted(self) -> bool:
        return bool(self._depth)

    def commit(self) -> None:
        if self._connection.info.transaction_status == psycopg.pq.TransactionStatus.INERROR:
            raise StoreFault(f"Cannot use the store {self.name}: a part of a transaction failed.")
        self.execute("COMMIT")

    def announce(self, task: str) -> None:
        self.execute(f"SELECT pg_notify('{CHANNEL}', :task)", {"task": task})

    def news(self, timeout_s: float) -> set[str]:
        """Waits for announcements, and returns their tasks. Some are lost while the server is away, so also poll."""
        if f"LISTEN {CHANNEL}" not in self._standing:
            self._stand(f"LISTEN {CHANNEL}")
        try:
            return {notice.payload for notice in self._connection.notifies(timeout=timeout_s, stop_after=1)}
        except psycopg.OperationalError:
            self.execute("SELECT 1")
            return set()

    def enlist(self, *, alone: bool) -> None:
        if not self._stand(f"SELECT pg_try_advisory_lock{'_shared' * (not alone)}({RUNNING}, 0)")[0][0]:
            raise StoreFault(
                f"Another machine runs the tasks of {self.name}. Machines that share a store must all set `temporal`."
            )

    def compact(self) -> None:
        self.execute("VACUUM tasks, events, blobs, pack_parts")

    def close(self) -> None:
        self._connection.close()

    def _connect(self) -> None:
        connection = psycopg.Connection.connect(**self._options, autocommit=True, cursor_factory=psycopg.RawCursor)
        connection.adapters.register_loader("numeric", FloatLoader)
        for statement in (_SETTINGS, *self._standing):
            connection.execute(statement)
        self._set_clock(connection.execute(_CLOCK).fetchall()[0][0])
        self._connection, self._lost_at = connection, 0.0

    def _stand(self, statement: str) -> list[Any]:
        rows = self.execute(statement)
        self._standing.append(statement)
        return rows

    def _set_clock(self, now: float) -> None:
        """Every time in the store is the server's, so machines need not agree on theirs."""
        self._offset = now - time.monotonic()

    def _has_tables(self) -> bool:
        return bool(self.execute("SELECT to_regclass('migrations')")[0][0])

    def _in_dialect(self, migration: str) -> str:
        """Text must sort by its bytes, as in SQLite, whatever the server's locale."""
        return re.sub(r"\bTEXT\b", 'TEXT COLLATE "C"', migration).replace(" WITHOUT ROWID", "")

    def _fault(self, error: Exception) -> StoreFault:
        return StoreFault(f"Cannot use the store {self.name}: {str(error).strip().splitlines()[0].rstrip('.')}.")


def _read(url: str) -> tuple[dict[str, Any], str]:
    """The options for connecting, and a name without the password. The library's own complaints quote the URL."""
    with suppress(psycopg.Error, UnicodeError):
        if _URL.fullmatch(url):
            given = conninfo_to_dict(url)
            place = ":".join(str(given[key]) for key in ("host", "port") if key in given)
            return _DEFAULTS | given | {"client_encoding": "utf8"}, f"postgresql://{place}/{given.get('dbname', '')}"
    raise Problem(
        "`store` must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with `@`, `/` and `%` in the password "
        "written as %40, %2F and %25."
    )


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[str, tuple[str, ...]]:
    """The statement with `$1` in place of `:name`, and the names in their order."""
    names: dict[str, int] = {}

    def number(found: re.Match[str]) -> str:
        return f"${names.setdefault(found[1], len(names) + 1)}" if found[1] else found[0]

    return re.sub(r"--.*|'[^']*'|:(\w+)", number, sql), tuple(names)


def _storable(value: object) -> object:
    """PostgreSQL's text cannot hold a NUL. Ledgers and records are not affected: they are bytes, or JSON."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
