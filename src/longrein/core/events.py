"""The events of a ledger. What the model said, what was executed and what was verified are different kinds."""

from typing import Any, Literal

from msgspec import Raw, Struct

from longrein.core.lifecycle import Cause, Outcome, Proposable, State
from longrein.core.workflow import Workflow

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


# The life of a task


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
    details: dict[str, Any] = {}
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


# What the model was told, and what it proposed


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


# What was executed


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


# What was verified


class Checked(Event, frozen=True):
    command: str
    phase: Phase
    tree: str
    status: CheckStatus
    exit_code: int | None
    seconds: float
    output: Blob


class ReadBack(Event, frozen=True):
    """Longrein itself looked for a change in the outside system where it was made."""

    what: str
    where: str
    found: bool


class Returned(Event, frozen=True):
    """Verification turned a proposal down, and the work goes back to the runner."""

    cause: Cause
    reason: str
    details: str = ""

    def final(self) -> Ended:
        """For a runner that cannot put it right."""
        return Ended("error", self.reason, self.cause)


class Commit(Struct, frozen=True):
    tree: str
    message: str


class Delivering(Event, frozen=True):
    """The intent to deliver: these commits on `parent`, whose files are the tree `start`."""

    branch: str
    parent: str | None
    start: str
    commits: tuple[Commit, ...]
    time: int
    caveats: tuple[str, ...] = ()


class Delivered(Event, frozen=True):
    """What was read back from the destination. A branch in a fleet's store has no `commit` until it is fetched."""

    branch: str
    commit: str
    where: str
    # The remote or the pull request, if it left this machine.
    url: str | None = None


class Entry(Struct, frozen=True):
    """An event in its place in a ledger."""

    seq: int
    at: float
    event: Event


# How a runner hands back control: with a proposal for verification, by parking, or with an error.
Step = Proposed | Asked | Waiting | Ended
