"""The Protocols that a box, a model API and a deliverable implement."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from longrein.core.contract import Contract, Model
from longrein.core.events import Call, Delivered, Delivering, Replied


class Process(Protocol):
    def write(self, data: bytes) -> None:
        """Sends input. Empty data ends it."""

    def kill(self) -> None: ...

    async def wait(self) -> int:
        """The exit code, as soon as the process itself exits, whatever it left running."""


class Stream(Protocol):
    """One end of a connection. Empty data is the end, in either direction."""

    async def read(self) -> bytes: ...

    async def write(self, data: bytes) -> None: ...


class Box(Protocol):
    """A disposable sandbox. Paths are as the box sees them; a failed file operation is an OSError."""

    kind: str
    # A Python that can be run inside it.
    python: str
    limits: tuple[str, ...]
    versions: dict[str, str]
    # The limit for which the box was stopped, in words.
    stopped_at: str | None

    def spawn(
        self,
        argv: Sequence[str],
        on_output: Callable[[bytes], None],
        *,
        on_errors: Callable[[bytes], None] | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Process:
        """Without `on_errors`, standard error is mixed into the output."""

    async def read(self, path: str, limit: int) -> bytes: ...

    async def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        """Writes in place; or, given a git file mode, replaces whatever is there. Mode 0 removes it."""

    async def enforce(self) -> None:
        """Stops the box if it has hit a limit."""

    def export(self, env: Mapping[str, str]) -> None:
        """Sets variables for every later command."""

    async def listen(self, port: int, serve: Callable[[Stream], Awaitable[None]]) -> int:
        """Has `serve` take each connection to a loopback port of the box, and returns the port. 0 picks a free one."""

    async def close(self) -> None:
        """Returns when no process of the box is left."""


class VerbSchema(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, Any]


class CallResult(NamedTuple):
    call: Call
    text: str
    failed: bool
    images: tuple[bytes, ...] = ()


class Api(Protocol):
    """One wire format for models. An item is one element of its list of messages."""

    PATH: str

    def headers(self, key: str) -> dict[str, str]: ...

    def said(self, text: str) -> Any:
        """The item for a message to the model."""

    def results(self, results: Sequence[CallResult]) -> list[Any]:
        """The items that answer all the calls of one reply."""

    def request(
        self, model: Model, system: str, verbs: Sequence[VerbSchema], items: Sequence[Any]
    ) -> dict[str, Any]: ...

    def decode(self, chunks: Iterable[dict[str, Any]]) -> Replied | None:
        """The reply that a stream adds up to, or None if it broke off. Calls have no `id` yet."""


class Deliverable(Protocol):
    """Both methods block, and both may be repeated after a crash."""

    def deliver(self, contract: Contract, intent: Delivering) -> None: ...

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        """What is at the destination; a Fault if that is not what was meant."""
