"""The states of a task, the moves between them, and the closed set of endings."""

from typing import Literal, NamedTuple

State = Literal[
    "queued",
    "running",
    "compacting",
    "verifying",
    "waiting",
    "waiting_for_approval",
    "paused",
    "completed",
    "failed",
    "cancelled",
]
Outcome = Literal["delivered", "answered", "no_change", "gave_up", "denied", "error", "cancelled"]
Proposable = Literal["delivered", "answered", "no_change", "gave_up", "denied"]
Cause = Literal[
    "no_outcome",
    "not_delivered",
    "check_failed",
    "budget",
    "stuck",
    "conflict",
    "child",
    "model",
    "tool",
    "environment",
]

CLAIMED: frozenset[State] = frozenset({"running", "compacting", "verifying"})
FINAL: frozenset[State] = frozenset({"completed", "failed", "cancelled"})
NEEDS_A_PERSON: frozenset[State] = frozenset({"waiting_for_approval", "paused"})

_STOPS: set[State] = {"paused", "failed", "cancelled"}
_PARKS: set[State] = {"queued", "waiting", "waiting_for_approval"}

# `completed` stands in one row only: nothing but verification completes a task.
MOVES: dict[State, set[State]] = {
    "queued": {"running", *_STOPS},
    "running": {"compacting", "verifying", *_PARKS, *_STOPS},
    "compacting": {"running", *_PARKS, *_STOPS},
    "verifying": {"running", "completed", *_PARKS, *_STOPS},
    "waiting": {"queued", *_STOPS},
    "waiting_for_approval": {"queued", *_STOPS},
    "paused": {"queued", "failed", "cancelled"},
    "completed": set(),
    "failed": set(),
    "cancelled": set(),
}


class Ending(NamedTuple):
    state: State
    exit_code: int


ENDINGS: dict[Outcome, Ending] = {
    "delivered": Ending("completed", 0),
    "answered": Ending("completed", 0),
    "no_change": Ending("completed", 3),
    "gave_up": Ending("failed", 3),
    "denied": Ending("failed", 3),
    "error": Ending("failed", 1),
    "cancelled": Ending("cancelled", 1),
}
EXIT_BAD_INPUT = 2
EXIT_NEEDS_A_PERSON = 4
