"""What was executed, as the harness recorded it."""

from typing import Any, Literal

from longrein.core.events.base import Blob, CallStatus, Effect, Event


class BoxOpened(Event, frozen=True):
    box: str
    profile: str
    mounts: tuple[str, ...]
    limits: tuple[str, ...]
    versions: dict[str, str]
    purpose: Literal["the work", "checks", "a verb"] = "the work"


class ToolsListed(Event, frozen=True):
    """An MCP server's tools as the task first met them. One that differs later is refused."""

    server: str
    tools: Blob


class Leased(Event, frozen=True):
    """The grants that the contract gives, and until when this session may use them."""

    grants: tuple[str, ...]
    until: float


class Connected(Event, frozen=True):
    to: str
    grant: str


class SetUp(Event, frozen=True):
    command: str
    tree: str
    exit_code: int
    seconds: float
    output: Blob


class Rehearsed(Event, frozen=True):
    call: str
    verb: str
    text: str


class CallStarted(Event, frozen=True):
    """The intent, on disk before the effect starts."""

    call: str
    verb: str
    version: int
    effect: Effect
    arguments: dict[str, Any]
    scope: tuple[str, ...] = ()


class CallEnded(Event, frozen=True):
    """`text` is what the caller got. When that is only a part, `output` has the whole."""

    call: str
    verb: str
    status: CallStatus
    text: str
    output: Blob | None = None
    exit_code: int | None = None
    # Bytes past the cap on stored output.
    dropped: int = 0
    images: tuple[Blob, ...] = ()


class Checkpoint(Event, frozen=True):
    tree: str
    files: tuple[str, ...]
    diff: Blob
    call: str | None = None
    # Who made the change, if not the runner.
    by: str | None = None


class Committed(Event, frozen=True):
    """The commits that the agent made in its box, as a mailbox for `git am`. They are evidence, and never delivered."""

    subjects: tuple[str, ...]
    patches: Blob


class Screenshot(Event, frozen=True):
    """The browser's page after a step, as a JPEG with what a person typed masked."""

    call: str
    url: str
    image: Blob


class Consulted(Event, frozen=True):
    """The result of this call shows text of these documents, read under a lease."""

    call: str
    documents: tuple[str, ...]


class Refused(Event, frozen=True):
    what: str
    why: str
    call: str | None = None

    @property
    def words(self) -> str:
        return f"Refused: {self.what}, because {self.why}."


class Kept(Event, frozen=True):
    """The files that differ from the base as a session lets go."""

    files: tuple[str, ...]
