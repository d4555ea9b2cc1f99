"""What a parent hands a child besides its goal, and the roles that workflows make for themselves."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from longrein.core.contract import Check, Contract
from longrein.core.role import Limits, Role
from longrein.core.workflow import Workflow

APPROVAL = Role("approval", runner="approval", verbs=(), outcomes=("answered", "denied"))


class Handover(Struct, frozen=True, omit_defaults=True):
    """The `input` of a node's contract. A runner of the user's own may read it too."""

    # What each node that it depends on came to, by id.
    inputs: dict[str, Any] = {}
    item: Any = None
    # The failure that this attempt is to put right.
    failure: dict[str, Any] | None = None
    # For a command.
    command: str | None = None
    env: dict[str, str] = {}
    must_fail: bool = False
    # For a workflow: itself, until it is queued; the checks of its `test` nodes; who may replan it; and whether its
    # nodes are the items of a list.
    plan: Workflow | None = None
    checks: tuple[Check, ...] | None = None
    planner: Role | None = None
    listed: bool = False
    # For a planner: whether the user confirmed its intent in advance, and whether the plan itself is the result.
    confirmed: bool = False
    plan_only: bool = False

    @classmethod
    def of(cls, contract: Contract) -> Handover:
        return msgspec.convert(contract.input, cls) if isinstance(contract.input, dict) else cls()


def workflow_role(delegates: Iterable[str], limits: Limits) -> Role:
    """It touches nothing itself: its reach is that of the roles which it starts."""
    return Role(
        "workflow",
        runner="workflow",
        verbs=(),
        read=("**",),
        delegates=tuple(delegates),
        outcomes=("delivered", "answered", "no_change"),
        limits=limits,
    )


def adviser(role: Role, result: dict[str, Any]) -> Role:
    """The role, narrowed to looking and giving this result."""
    verbs = tuple(verb for verb in role.verbs if verb not in ("delegate", "edit", "write"))
    return msgspec.structs.replace(role, verbs=verbs, write=(), outcomes=("answered", "gave_up"), result=result)


def planner_role(role: Role) -> Role:
    return adviser(role, {"type": "object", "required": ["nodes"], "description": "Set by calling `plan`."})


def startable(contract: Contract) -> dict[str, Role]:
    return {name.lower(): contract.roles[name] for name in contract.role.delegates}
