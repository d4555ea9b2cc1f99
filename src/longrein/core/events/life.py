"""The life of a task, how its workflow went, and what people did to it."""

from typing import Any, Literal

from msgspec import Struct

from longrein.core.events.base import Blob, Event
from longrein.core.lifecycle import Cause, Outcome, State
from longrein.core.workflow import Workflow


class Submitted(Event, frozen=True):
    contract: Blob
    caveats: tuple[str, ...] = ()


class Claimed(Event, frozen=True):
    holder: str


class Placed(Event, frozen=True):
    """A worker takes over the claim that was made for its pool."""

    holder: str


class Lapsed(Event, frozen=True):
    """The holder vanished without letting go. `alone` says that it held no other task."""

    reason: str
    alone: bool = False


class Moved(Event, frozen=True):
    state: State
    reason: str = ""


class Waiting(Event, frozen=True):
    """Parks the task until a time or, with none, until a child ends."""

    reason: str
    until: float | None = None


class Asked(Event, frozen=True):
    """Parks the task for a person. An answer covers only the request with this `id`."""

    id: str
    topic: str
    reason: str
    details: dict[str, Any] = {}  # noqa: RUF012  Each event gets its own copy.
    # The answers that fit, where a plain yes or no does not.
    choices: tuple[str, ...] = ()
    until: float | None = None


class Ended(Event, frozen=True):
    outcome: Outcome
    summary: str
    cause: Cause | None = None
    result: Any = None
    verified: bool = False
    # What a reader must know before trusting the outcome.
    caveats: tuple[str, ...] = ()


class Spawned(Event, frozen=True):
    child: str
    name: str
    # The node of the plan that this child is an attempt at.
    node: str | None = None


class ChildEnded(Event, frozen=True):
    child: str
    name: str
    outcome: Outcome


# How a workflow went


class Planned(Event, frozen=True):
    """The workflow that the task runs from here on; for an agent, as part of this call."""

    workflow: Workflow
    call: str | None = None
    # Whether the agent may claim success only once this plan, or a later binding one, has completed.
    binding: bool = False


class NodeEnded(Event, frozen=True):
    """What the program made of an attempt at a node. `objected` is a review whose dependents act on its verdict."""

    node: str
    status: Literal["done", "objected", "skipped", "failed"]
    child: str | None = None
    reason: str = ""
    cause: Cause | None = None
    # Whether another attempt needs a decision: a person said no, or the same work would be judged again.
    final: bool = False
    details: str = ""
    # For a node that changed files: its own tree, what that was made from, and all the work with it merged in.
    tree: str | None = None
    base: str | None = None
    merged: str | None = None

    @property
    def objects(self) -> bool:
        """Whether a review asked for changes, here or beneath. A failed check of the merged work is no review."""
        return self.cause == "check_failed" and bool(self.child or self.final)


class Decided(Event, frozen=True):
    """What is done about a failed node or, with none, after a review of the whole. With no `by`, the policy chose."""

    node: str | None
    choice: Literal["retry", "redo", "jump", "skip", "leave", "go_on", "replan", "stop"]
    by: str = ""
    reason: str = ""


class Assessment(Struct, frozen=True):
    criterion: str
    evidence: str | None


class Assessed(Event, frozen=True):
    """Each acceptance criterion, with what the ledger has to show for it."""

    criteria: tuple[Assessment, ...]


# What people did


class Answered(Event, frozen=True):
    id: str
    approved: bool
    by: str
    text: str = ""
    # Whether the approval also covers the same action later in the task.
    always: bool = False
    budget_usd: float | None = None

    @property
    def rejection(self) -> str:
        """For one that did not approve: why the request was refused."""
        return f"{self.by} rejected it: {self.text}" if self.text else f"{self.by} rejected it"


class Steered(Event, frozen=True):
    text: str
    by: str
    # Whether it tells of the person's own changes, and so holds only where those do.
    about_files: bool = False


class Revoked(Event, frozen=True):
    by: str
    # With none: every grant, and every approval given so far.
    grant: str | None = None


class StopAsked(Event, frozen=True):
    """Tells the holder to keep the work so far and let go."""

    action: Literal["pause", "cancel"]
    by: str

    def fulfilled(self) -> Moved | Ended:
        if self.action == "pause":
            return Moved("paused", f"Paused by {self.by}.")
        return Ended("cancelled", f"Cancelled by {self.by}.")


class Purged(Event, frozen=True):
    """Ends a ledger whose content was erased, and keeps how the task had ended."""

    by: str
    outcome: Outcome
    cause: Cause | None = None


class Erased(Event, frozen=True):
    """How an event reads after a purge. It is never written."""

    was: str
