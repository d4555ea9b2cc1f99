"""Prepares a workflow for submission: reads and validates it, and makes the role that runs it."""

from collections.abc import Iterator
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
lazy import yaml

from longrein.core import events as e
from longrein.core import reach
from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.role import MODEL_RUNNERS, Limits, Role
from longrein.core.workflow import MAX_NESTING, Workflow, parse
from longrein.core.workflow.handover import Handover, planner_role, startable, workflow_role
from longrein.core.workflow.validation import role_of, validate
from longrein.environment.snapshot import Location
from longrein.settings import trust
from longrein.settings.places import BUILTIN, Places
from longrein.settings.roles import Roles
from longrein.settings.workflows import Workflows

# What the default budget allows for a list whose length is known only when the workflow runs.
ITEMS_EXPECTED = 100


class Prepared(NamedTuple):
    goal: str
    role: Role
    input: Handover


def prepare(
    places: Places, where: Location, catalogue: Roles, written: str | dict[str, Any], goal: str, *, keyless: bool
) -> Prepared:
    found, folder = Workflows(places, where.root), where.root / where.folder
    if isinstance(written, str):
        path = found.find(written, folder)
        workflow, place, title = found.load(path), written, f"Run the workflow {path.stem}"
        if path.is_relative_to(BUILTIN) and not (goal or keyless):
            raise Problem(f"The workflow `{written}` needs a goal: say what is wrong.")
    else:
        workflow, place = found.whole(parse(written, "The workflow"), folder), "The workflow"
        title = "Run a workflow"
    workflow = msgspec.structs.replace(workflow, goal=goal or workflow.goal.strip())
    names = workflow.role_names()
    # A misspelt name is answered with all the roles that there are.
    known = catalogue.names()
    roles = {name: catalogue.get(name) for name in (names if set(names) <= set(known) else known)}
    validate(workflow, roles, place)
    trust.require(places, where.root, list(found.widenings(catalogue)))
    role = workflow_role(names, _limits(workflow, roles))
    # The snapshot must hold what these roles may see; and if none of them changes files, no check binds the whole.
    reveal = tuple(dict.fromkeys(glob for each in roles.values() for glob in each.reveal))
    outcomes = role.outcomes if any(each.changes_files for each in roles.values()) else ("answered",)
    role = msgspec.structs.replace(role, reveal=reveal, outcomes=outcomes)
    return Prepared(workflow.goal or title, role, Handover(plan=workflow, planner=_planner(catalogue, roles)))


def detach(contract: Contract) -> tuple[Contract, tuple[e.Planned, ...]]:
    """Moves the workflow from the contract, which is read at every wake, to the first event of the ledger."""
    if not isinstance(contract.input, Handover) or not contract.input.plan:
        return contract, ()
    rest = msgspec.structs.replace(contract.input, plan=None)
    return msgspec.structs.replace(contract, input=rest), (e.Planned(contract.input.plan),)


def outline(contract: Contract) -> list[dict[str, Any]]:
    """Each node of a previewed contract's workflow, after those that it depends on, with its reach."""
    plan = contract.input.plan if isinstance(contract.input, Handover) else None
    return list(_outline(contract, plan, "", 0)) if plan else []


def save(places: Places, name: str, result: Any, path: Path | None) -> Path:
    """Writes a planner's result as a file that a person can edit: by default among the user's own workflows."""
    workflow = parse(result, "The plan")
    path = path or places.config / "workflows" / f"{name}.yaml"
    data = msgspec.json.encode(workflow)
    written = msgspec.json.decode(data)
    written["nodes"] = written.pop("nodes")
    as_yaml = yaml.safe_dump(written, sort_keys=False, allow_unicode=True, width=120).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(msgspec.json.format(data) if path.suffix.lower() == ".json" else as_yaml)
    except FileExistsError:
        raise Problem(f"{path} exists already, and was left as it is.") from None
    return path


def _outline(contract: Contract, workflow: Workflow, prefix: str, first: int) -> Iterator[dict[str, Any]]:
    nodes, roles = {node.id: node for node in workflow.all_nodes()}, startable(contract)
    levels: dict[str, int] = {}
    for id in TopologicalSorter({id: node.depends_on for id, node in nodes.items()}).static_order():
        node = nodes[id]
        levels[id] = max((levels[other] + 1 for other in node.depends_on), default=first)
        role = role_of(node, roles) if node.role_name else None
        row = {key: value for key, value in msgspec.to_builtins(node).items() if key != "workflow"}
        row |= {"id": prefix + id, "level": levels[id], "depends_on": [prefix + other for other in node.depends_on]}
        row["kind"] = node.role_name or ("approval" if node.approval else "workflow")
        row["reach"] = reach.of_role(role, contract.scope.protect) if role else {}
        yield row
        if isinstance(node.workflow, Workflow):
            yield from _outline(contract, node.workflow, f"{prefix}{id}/", levels[id] + 1)


def _limits(workflow: Workflow, roles: dict[str, Role]) -> Limits:
    """Room for every attempt of every node. Money does not grow with the graph: it is what its roles have, together."""
    tasks, usual = _tasks(workflow), Limits()
    each = [role.limits for role in roles.values()] or [usual]
    return Limits(
        usd=sum(role.limits.usd for role in roles.values() if role.runner != "command") or usual.usd,
        turns=tasks * max(limits.turns for limits in each),
        minutes=tasks * max(limits.minutes for limits in each),
        tokens=tasks * max(limits.tokens for limits in each),
        tasks=tasks + max(limits.tasks for limits in each),
        depth=MAX_NESTING + max(limits.depth for limits in each),
    )


def _tasks(workflow: Workflow) -> int:
    total = 0
    for node in workflow.all_nodes():
        items = len(node.for_each) if isinstance(node.for_each, tuple) else ITEMS_EXPECTED if node.for_each else 1
        inside = _tasks(node.workflow) if isinstance(node.workflow, Workflow) else 0
        total += items * workflow.attempts(node) * (1 + inside)
    return total


def _planner(catalogue: Roles, roles: dict[str, Role]) -> Role | None:
    """Who replans: the coordinator's words, with the model and the sight of one of the workflow's own roles."""
    agent = next((role for role in roles.values() if role.runner in MODEL_RUNNERS), None)
    if not agent:
        return None
    lead, verbs = catalogue.get("coordinator"), ("read", "list", "search", "plan", "finish")
    own = Role(lead.name, "", lead.identity, lead.rules, agent.model, verbs=verbs, read=agent.read, hide=agent.hide)
    return planner_role(msgspec.structs.replace(own, delegates=tuple(roles)))
