"""What a model was told, and what it proposed. None of it is known to be true."""

from typing import Any

from msgspec import Raw

from longrein.core.events.base import Blob, Call, Event, NoteKind, StopReason, Usage
from longrein.core.lifecycle import Proposable


class Opened(Event, frozen=True):
    """Starts a conversation, which from here on only grows."""

    model: str
    system: Blob
    verbs: Blob
    opening: str
    # How many tokens the model was taken to hold.
    window: int = 0


class Compacted(Event, frozen=True):
    """Ends a conversation. The next is opened from the layered memory, of which only `summary` is a model's word."""

    reason: str
    summary: str = ""
    # About how large the conversation had grown.
    tokens: int = 0
    # The invariants that the new prompt does not hold.
    broken: tuple[str, ...] = ()
    # Whether the new prompt has nothing but the contract and the state.
    bare: bool = False


class Withheld(Event, frozen=True):
    """The provider rejected these results, or only their images. They leave the prompt and stay in the ledger."""

    calls: tuple[str, ...]
    why: str
    only_images: bool = False


class Noted(Event, frozen=True):
    """The agent's own note. `evidence` is the number of the entry that a finding rests on."""

    type: NoteKind
    text: str
    evidence: int | None = None


class Told(Event, frozen=True):
    about: str
    text: str


class Replied(Event, frozen=True):
    text: str
    calls: tuple[Call, ...]
    usage: Usage
    stop: StopReason
    # The provider's own items, which are replayed verbatim.
    items: tuple[Raw, ...] = ()
    # The answer to a request of Longrein's own, such as for a summary. It counts, and joins no conversation.
    aside: bool = False


class Unserved(Event, frozen=True):
    """A request got no reply. If that is `lasting`, only a person can cure it. `then` is the fallback to go on with."""

    model: str
    reason: str
    lasting: bool = False
    then: str | None = None


class Proposed(Event, frozen=True):
    """A runner's claim that the task is over. Verification decides."""

    outcome: Proposable
    summary: str
    result: Any = None


# An agent that speaks the Agent Client Protocol


class Prompted(Event, frozen=True):
    text: str


class Reported(Event, frozen=True):
    """Its own word on a call of its own tools. No gate saw the call, so this is not evidence."""

    title: str
    failed: bool
    text: str


class Relayed(Event, frozen=True):
    """A call that it proposes to the gate."""

    call: Call


class Permitted(Event, frozen=True):
    """It has used the approval of this request."""

    request: str


class Saved(Event, frozen=True):
    """The files in which it keeps a conversation."""

    conversation: str
    files: Blob
