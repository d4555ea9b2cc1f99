"""What all events share: their base class, their place in a ledger, and the values that they hold."""

from typing import Literal

from msgspec import Struct

Effect = Literal["read", "workspace", "external"]
CallStatus = Literal["ok", "error", "invalid", "refused", "interrupted"]
Phase = Literal["before", "after", "base_tests", "head_alone", "without_fix", "with_fix", "node_alone"]
CheckStatus = Literal["passed", "failed", "timed_out", "cannot_start"]
NoteKind = Literal["finding", "assumption", "risk"]
StopReason = Literal["done", "cut_off", "refusal", "paused"]


class Blob(Struct, frozen=True):
    """The address of content that is stored once, apart from the events."""

    sha256: str
    size: int

    def __str__(self) -> str:
        return f"blob:{self.sha256[:16]}"


class Usage(Struct, frozen=True, omit_defaults=True):
    """`input_tokens` includes the cached ones. `usd` is None for a model with no known price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usd: float | None = None


class Call(Struct, frozen=True):
    """A call as it was proposed. `id` is unique in its task; `ref` is the provider's name for it."""

    id: str
    verb: str
    arguments: str
    ref: str = ""


def _snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("_")


class Event(Struct, frozen=True, omit_defaults=True, tag=_snake_case, tag_field="kind"):
    """Stored ledgers hold these names and fields: add to them, with defaults, and never rename one."""


class Entry(Struct, frozen=True):
    """An event in its place in a ledger."""

    seq: int
    at: float
    event: Event
