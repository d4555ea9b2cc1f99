"""A task's record: a fold of its ledger, kept beside it so that reading it needs no replay."""

from typing import Any

import msgspec
from msgspec import Struct

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.lifecycle import CLAIMED, ENDINGS, FINAL, MOVES, Cause, Outcome, State

# The record is rewritten with every event, so its lists are bounded. The ledger has the rest.
MAX_REFUSALS = 50


class Spend(Struct, omit_defaults=True):
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    unpriced: bool = False
    seconds: float = 0.0

    def add(self, usage: e.Usage) -> None:
        self.requests += 1
        self.input_tokens += usage.input_tokens
        self.output_tokens += usage.output_tokens
        self.usd += usage.usd or 0.0
        self.unpriced |= usage.usd is None


class CheckResult(Struct):
    command: str
    before: e.CheckStatus | None = None
    after: e.CheckStatus | None = None


class Task(Struct, kw_only=True, omit_defaults=True):
    id: str
    root: str
    parent: str | None = None
    # What its parent calls it; unique among its siblings.
    name: str | None = None
    depth: int = 0
    key: str | None = None
    priority: int = 0
    project: str
    role: str
    title: str
    contract: e.Blob
    created: float
    updated: float

    state: State = "queued"
    waiting_on: str | None = None
    wake_at: float | None = None
    request: e.Asked | None = None
    stop: e.StopAsked | None = None
    holder: str | None = None
    epoch: int = 0
    # Claims that lapsed since the task last got anywhere, and how many of those were their holder's only one.
    lapses: int = 0
    lapses_alone: int = 0
    purged: bool = False

    # The tree that it started from, and its last checkpoint.
    base: str
    tree: str
    files: tuple[str, ...] = ()
    checks: list[CheckResult] = []
    refusals: list[e.Refused] = []
    spend: Spend = msgspec.field(default_factory=Spend)

    outcome: Outcome | None = None
    cause: Cause | None = None
    summary: str | None = None
    result: Any = None
    verified: bool = False
    caveats: tuple[str, ...] = ()
    criteria: tuple[e.Assessment, ...] = ()
    branch: str | None = None
    commit: str | None = None
    url: str | None = None

    # The end of the ledger's chain.
    seq: int = 0
    hash: str = ""

    @property
    def ended(self) -> bool:
        return self.state in FINAL

    def as_submitted(self) -> Task:
        """The record before its first event, ready for the ledger to be replayed on it."""
        fixed = {key: getattr(self, key) for key in ("id", "root", "project", "role", "title", "contract", "base")}
        checks = [CheckResult(check.command) for check in self.checks]
        return Task(**fixed, created=self.created, updated=self.created, tree=self.base, checks=checks)

    def apply(self, event: e.Event) -> None:
        if self.lapses and _is_progress(event):
            self.lapses = self.lapses_alone = 0
        match event:
            case e.Replied():
                self.spend.add(event.usage)
            case e.Checkpoint():
                self.tree = event.tree
                # Evidence is about the files as they were.
                self.criteria = tuple(e.Assessment(known.criterion, None) for known in self.criteria)
            case e.Submitted():
                self.caveats = event.caveats
            case e.Claimed():
                self._move("running")
                self.holder, self.epoch = event.holder, self.epoch + 1
            case e.Placed():
                self.holder = event.holder
            case e.Lapsed():
                self._move("queued")
                self.lapses, self.lapses_alone = self.lapses + 1, self.lapses_alone + event.alone
            case e.Purged():
                self.state, self.outcome, self.cause = ENDINGS[event.outcome].state, event.outcome, event.cause
                self.purged, self.title, self.summary = True, "(purged)", f"Purged by {event.by}."
            case e.Moved():
                self._move(event.state, event.reason or None)
            case e.Waiting():
                self._move("waiting", event.reason, event.until)
            case e.Asked():
                self._move("waiting_for_approval", event.reason, event.until)
                self.request = event
            case e.Answered():
                self._move("queued")
            case e.ChildEnded() if self.state == "waiting" and self.wake_at is None:
                self._move("queued")
            case e.StopAsked() if not (self.stop and self.stop.action == "cancel"):
                self.stop = event
            case e.Proposed():
                self._move("verifying")
            case e.Returned():
                self._move("running")
            case e.Assessed():
                self.criteria = event.criteria
            case e.Kept():
                self.files = event.files
            case e.Refused() if len(self.refusals) < MAX_REFUSALS:
                self.refusals.append(event)
            case e.Checked(phase="before" | "after"):
                for check in self.checks:
                    if check.command == event.command:
                        setattr(check, event.phase, event.status)
            case e.Delivered():
                self.branch, self.commit, self.url = event.branch, event.commit, event.url
            case e.Ended():
                self._move(ENDINGS[event.outcome].state)
                self.outcome, self.cause, self.summary = event.outcome, event.cause, event.summary
                self.result, self.verified = event.result, event.verified
                self.caveats = tuple(dict.fromkeys(self.caveats + event.caveats))

    def _move(self, state: State, waiting_on: str | None = None, wake_at: float | None = None) -> None:
        if state not in MOVES[self.state]:
            raise Problem(f"Task {self.id} is {self.state}, so it cannot become {state}.")
        self.state, self.waiting_on, self.wake_at, self.request = state, waiting_on, wake_at, None
        if state not in CLAIMED:
            self.holder = None
        if state == "paused" or state in FINAL:
            self.stop = None


def _is_progress(event: e.Event) -> bool:
    """A reply is none: a model may answer each interruption with the very call that caused it."""
    if isinstance(event, e.CallEnded):
        return event.status != "interrupted"
    return isinstance(event, e.Checked | e.Waiting | e.Asked)
