"""What a person can ask for: a goal, and the options of `longrein run`."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from longrein.core.config import Port
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.core.scope import Glob, require_globs
from longrein.settings.roles import DEFAULT_ROLE

# About 60,000 tokens. Anything longer belongs in a file that the agent can search.
MAX_GOAL = 250_000
# Nobody else can write to the store while they are being queued.
MAX_GOALS = 1000

Text = Annotated[str, Meta(pattern=r"\S")]


class Submission(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    goal: str = ""
    role: str = DEFAULT_ROLE
    model: str | None = None
    agent: Text | None = None
    checks: tuple[Text, ...] = ()
    no_check: bool = False
    forbid: tuple[Text, ...] = ()
    protect: tuple[Glob, ...] = ()
    allow_test_changes: tuple[Glob, ...] = ()
    sources: tuple[Text, ...] = ()
    allow_hosts: tuple[Text, ...] = ()
    env: tuple[Text, ...] = ()
    ports: tuple[Port, ...] = ()
    base: str | None = None
    budget: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    key: Text | None = None
    priority: Annotated[int, Meta(ge=-1000, le=1000)] = 0
    deliver: Literal["branch", "push", "pull_request"] = "branch"
    remote: Text = "origin"
    # The number or the address of a GitHub issue, which becomes the goal.
    issue: Text | None = None
    # Whether a person converses with the role before it finishes.
    chat: bool = False
    # A workflow to run: a file, a name, or the workflow itself. The goal may then be empty.
    workflow: Text | dict[str, Any] | None = None
    # For a role that plans: confirm its intent in advance; or take its plan as the result, and run none of it.
    yes: bool = False
    plan_only: bool = False
    # Passed to the role's runner.
    input: Any = None

    def __post_init__(self) -> None:
        require_globs(*self.protect, *self.allow_test_changes)
        if "\0" in f"{self.base}{self.remote}":
            raise ValueError("`base` and `remote` cannot hold a null character")

    @classmethod
    def of(cls, goal: str, **options: Any) -> Submission:
        if isinstance(options.get("budget"), float) and not 0 < options["budget"] < math.inf:
            raise Problem("The budget must be a number of dollars above zero.")  # JSON would drop a NaN.
        given = {name: value for name, value in options.items() if value is not None}
        try:
            return convert(
                msgspec.json.decode(msgspec.json.encode({"goal": goal, **given}, enc_hook=os.fspath)), cls, "The task"
            )
        except TypeError as error:
            raise Problem(f"An option is neither JSON nor a path: {error}.") from None
        except UnicodeEncodeError:
            raise Problem("The goal and the options must be UTF-8 text.") from None


def checked_goal(text: str) -> str:
    goal = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not goal:
        raise Problem("The goal is empty; say what the task should achieve.")
    if len(goal) > MAX_GOAL:
        raise Problem(f"The goal is longer than {MAX_GOAL:,} characters; put the material in a file and name that.")
    return goal


def of_many(goals: Sequence[str], options: Mapping[str, Any]) -> tuple[list[str], Submission]:
    """The goals, checked, and the submission of the first, which stands for them all."""
    if isinstance(goals, str) or not 0 < len(goals) <= MAX_GOALS:
        raise Problem(f"Give a list of 1 to {MAX_GOALS:,} goals.")
    asked = Submission.of(goals[0], **options)
    if asked.key or asked.issue or asked.workflow:
        raise Problem("A `key`, an `issue` or a `workflow` belongs to one task; use `submit` for each.")
    return [checked_goal(Submission.of(goal).goal) for goal in goals], asked
