"""What Longrein itself checked, delivered and read back."""

from msgspec import Struct

from longrein.core.events.base import Blob, CheckStatus, Event, Phase
from longrein.core.events.life import Ended
from longrein.core.lifecycle import Cause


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
