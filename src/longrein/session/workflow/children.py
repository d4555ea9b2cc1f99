"""Starts child tasks. Each inherits its parent's prohibitions, protected and hidden paths, redaction and budget."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from longrein.core import events as e
from longrein.core.contract import Check, Contract
from longrein.core.role import Role, closure
from longrein.core.task import Task
from longrein.core.workflow import Workflow
from longrein.core.workflow.graph import Graph
from longrein.core.workflow.handover import Handover
from longrein.session import budget
from longrein.session.session import Session
from longrein.store.store import new_id


class Child(NamedTuple):
    name: str
    contract: Contract
    node: str | None = None
    # It goes into the child's ledger and not its contract, which is read again at every wake.
    plan: Workflow | None = None


def contract_for(
    parent: Contract,
    role: Role,
    goal: str,
    base: str,
    handover: Handover,
    checks: tuple[Check, ...] = (),
    timeout_s: float | None = None,
) -> Contract:
    withheld = {key: tuple(dict.fromkeys(getattr(role, key) + getattr(parent.role, key))) for key in ("hide", "redact")}
    role = msgspec.structs.replace(role, **withheld)
    return msgspec.structs.replace(
        parent,
        goal=goal,
        role=role,
        base=base,
        roles=closure(role.delegates, parent.roles.__getitem__),
        checks=checks,
        deliver=None,
        destination=None,
        branch=None,
        onto=None,
        timeout_s=timeout_s,
        input=handover,
    )


def spawn(session: Session, children: Sequence[Child]) -> e.Step | None:
    """All of them, or else the step that the budget calls for."""
    store, spawned = session.store, []
    with store.db.transaction():
        if step := budget.may_spawn(session, len(children)):
            return step
        for child in children:
            id = store.create(new_id(), child.contract, parent=session.task, name=child.name).id
            # What a person has added to this task binds all that it starts.
            if first := [*([e.Planned(child.plan)] if child.plan else []), *session.view(Graph).steers]:
                store.append(id, *first)
            spawned.append(e.Spawned(id, child.name, child.node))
        session.record(*spawned)
    return None


def consult(session: Session, name: str, role: Role, goal: str, handover: Handover) -> Task | e.Step:
    """The ended child of this name, which looks at the work so far. Until there is one, the step to take."""
    found = session.store.select("child", id=session.task.id, name=name)
    if not found:
        contract = contract_for(session.contract, role, goal, session.task.tree, handover)
        return spawn(session, [Child(name, contract)]) or e.Waiting(name)
    return found[0] if found[0].ended else e.Waiting(name)
