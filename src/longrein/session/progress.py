"""Views of the ledger that every session needs."""

from longrein.core import events as e


class Calls:
    def __init__(self) -> None:
        self.starts: dict[str, int] = {}
        self.rehearsed: dict[str, str] = {}
        self.ended: dict[str, e.CallEnded] = {}
        # Whether a call may have left something in the box, such as a process, that no checkpoint holds.
        self.box_used = False
        self.broken_invariants: tuple[str, ...] = ()

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.CallStarted():
                self.starts[event.call] = self.starts.get(event.call, 0) + 1
                self.box_used |= event.effect == "workspace" and not event.scope
            case e.Rehearsed():
                self.rehearsed[event.call] = event.text
            case e.CallEnded():
                self.ended[event.call] = event
            case e.BoxOpened(purpose="the work"):
                self.box_used = False
            case e.Compacted():
                self.broken_invariants = event.broken


class Answers:
    """Each request that a person has answered, with the answer, by the request's id."""

    def __init__(self) -> None:
        self.asked: dict[str, e.Asked] = {}
        self.given: dict[str, e.Answered] = {}

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Asked():
                self.asked[event.id] = event
            case e.Answered():
                self.given[event.id] = event

    def about(self, topic: str) -> list[tuple[e.Asked, e.Answered]]:
        return [(self.asked[id], answer) for id, answer in self.given.items() if self.asked[id].topic == topic]


class Verdicts:
    """How far verification has come."""

    def __init__(self) -> None:
        self.proposal: e.Proposed | None = None
        self.returned: list[e.Returned] = []
        self.checked: dict[tuple[e.Phase, str, str], e.Checked] = {}
        self.delivering: e.Delivering | None = None
        # Whether anything was done outside the box, and the look that found its result, if nothing was done since.
        self.acted_outside = False
        self.read_back: e.ReadBack | None = None
        # Whether the other side said no to the last of it. What a look then finds was there before.
        self.turned_down, self._outside = False, ""

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Proposed():
                self.proposal = event
            case e.Steered() if not self.delivering:
                self.proposal = None
            case e.Returned():
                self.proposal = None
                self.returned.append(event)
                # The same tree is checked afresh if it is proposed again: the failure may have been a flaky one.
                self.checked = {key: checked for key, checked in self.checked.items() if checked.phase == "before"}
            case e.Checked():
                self.checked[event.phase, event.tree, event.command] = event
            case e.CallStarted(effect="external"):
                self.acted_outside, self.read_back, self._outside = True, None, event.call
            case e.CallEnded() if event.call == self._outside:
                self.turned_down = bool(event.exit_code)
            case e.ReadBack():
                self.read_back = event if event.found else None
            case e.Delivering():
                self.delivering = event
