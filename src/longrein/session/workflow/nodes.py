"""Turns a node that is ready into a child's contract: its condition, its starting tree, and what it is told."""

import asyncio
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.contract import Check
from longrein.core.errors import Problem
from longrein.core.redaction import Redactor
from longrein.core.role import MODEL_RUNNERS
from longrein.core.text import one_line
from longrein.core.workflow import MAX_NODES, Node, Workflow, expressions
from longrein.core.workflow.graph import Graph, Vertex
from longrein.core.workflow.handover import APPROVAL, Handover, startable, workflow_role
from longrein.core.workflow.validation import role_of
from longrein.session.session import Session
from longrein.session.workflow import hand_back, merging
from longrein.session.workflow.children import Child, contract_for

# The kernel takes no longer variable. More than this belongs in the file of inputs.
MAX_VARIABLE = 100_000


async def prepare(session: Session, graph: Graph, vertex: Vertex) -> Child | e.NodeEnded:
    node, work = vertex.node, graph.work_for(vertex)
    base = session.task.tree
    if work != graph.all_work:
        base = await asyncio.to_thread(merging.tree_of, session, graph, work)
    try:
        # A review that asked for changes cannot be got past by a condition.
        objected = node.id in graph.failures and graph.failures[node.id].objects and node.holds_review
        if node.when and not objected and not _condition(session, graph, node.when):
            return e.NodeEnded(node.id, "skipped", reason=f"`{node.when}` is false.")
        plan = _items(session, graph, node) if node.for_each is not None else node.workflow
        if plan and not isinstance(plan, str) and not plan.nodes:
            return e.NodeEnded(node.id, "skipped", reason="Its list is empty.")
        return _child(session, graph, vertex, base, plan if isinstance(plan, Workflow) else None)
    except Problem as problem:
        return e.NodeEnded(node.id, "failed", reason=str(problem), cause="child", final=True)


def _child(session: Session, graph: Graph, vertex: Vertex, base: str, plan: Workflow | None) -> Child:
    node, parent, handed = vertex.node, session.contract, Handover.of(session.contract)
    testing = parent.checks if handed.checks is None else handed.checks
    checks = tuple(map(Check, node.checks)) if node.checks is not None else testing if node.type == "test" else ()
    heading = "\n\n".join(filter(None, (node.title, node.goal))) or node.command or node.id
    if plan:
        role = workflow_role(parent.role.delegates, parent.role.limits)
    else:
        role = APPROVAL if node.approval else role_of(node, startable(parent))
    for_a_model = role.runner in MODEL_RUNNERS
    handover = Handover(
        _inputs(session, graph, node, handed, full=for_a_model),
        handed.item if node.item is None else node.item,
        hand_back.of_failure(session, vertex.told) if vertex.told else handed.failure,
    )
    if plan:
        listed = node.for_each is not None
        goal = "\n\n".join(filter(None, (graph.workflow.goal, "" if listed else node.goal or plan.goal)))
        plan = msgspec.structs.replace(plan, goal=goal)
        handover = msgspec.structs.replace(handover, checks=testing, listed=listed)
        # With `for_each`, the checks and the schema bind each item.
        role, checks = (role, ()) if listed else (msgspec.structs.replace(role, result=node.result), checks)
    elif role.runner == "command":
        command, variables = node.command or node.goal, _variables(session, graph, node, handover.item)
        handover = msgspec.structs.replace(handover, command=command, env=variables, must_fail=node.expect == "fail")
    elif isinstance(node.approval, str):
        heading = node.approval
    elif for_a_model:
        redact = session.authority.secrets.redact.also(role.redact)
        heading, handover = _briefing(graph, node, heading, handover, redact), Handover()
    attempt = graph.runs.get(node.id, 0) + 1
    contract = contract_for(parent, role, heading, base, handover, checks, None if plan else node.timeout_s)
    return Child(node.id if attempt == 1 else f"{node.id}#{attempt}", contract, node.id, plan)


def _inputs(session: Session, graph: Graph, node: Node, handed: Handover, *, full: bool) -> dict[str, Any]:
    if not node.depends_on:
        return handed.inputs
    ids = dict.fromkeys(node.depends_on)
    if node.for_each is not None:
        # Each item would otherwise carry the whole list. It does need what its variables read.
        for id, *_ in expressions.paths(node.for_each) if isinstance(node.for_each, str) else ():
            ids.pop(id, None)
        ids |= {path[0]: None for text in node.env.values() for path in expressions.paths(text) if path[0] != "item"}
    scope = None
    if full:
        role = role_of(node, startable(session.contract))
        scope = contract_for(session.contract, role, "", "", handed).scope
    return {id: hand_back.of_node(session, graph.vertices[id], scope) for id in ids}


def _briefing(graph: Graph, node: Node, heading: str, handover: Handover, redact: Redactor) -> str:
    parts = [heading]
    if graph.workflow.goal:
        parts.append(f"Do only that. It is one step of a workflow whose whole goal is:\n{graph.workflow.goal}")
    parts += hand_back.intent_lines(graph.workflow.intent)
    if node.reviews:
        parts.append("The work so far is in your workspace, uncommitted: `git status` and `git diff` show it.")
    data = {f"the step `{id}`": facts for id, facts in handover.inputs.items()}
    if handover.item is not None:
        data["the item to work on"] = handover.item
    if handover.failure:
        parts.append("An earlier attempt failed. Read why below, and put that right.")
        data["the failure"] = handover.failure
    return "\n\n".join([*parts, redact.text(hand_back.as_data(data, hand_back.MAX_BRIEFING))] if data else parts)


def _items(session: Session, graph: Graph, node: Node) -> Workflow:
    """A node with `for_each` is a workflow that has one node for each item."""
    items = _value(session, graph, node.for_each) if isinstance(node.for_each, str) else node.for_each
    if not isinstance(items, list | tuple) or len(items) > MAX_NODES:
        raise Problem(f"`for_each` must give a list of at most {MAX_NODES:,} items, and gave {_shown(items)}.")
    if None in items:
        raise Problem(f"An item of `for_each` cannot be null, and it gave {_shown(items)}.")
    alike = msgspec.structs.replace(
        node, depends_on=(), when=None, for_each=None, on_failure=None if node.jump else node.on_failure
    )
    policies = msgspec.structs.replace(graph.workflow.policies, review_every=None)
    if node.jump:
        alike = msgspec.structs.replace(alike, max_attempts=1, on_failure="continue")
    each = (msgspec.structs.replace(alike, id=f"item-{n}", item=item) for n, item in enumerate(items, 1))
    return Workflow(tuple(each), policies=policies)


def _condition(session: Session, graph: Graph, text: str) -> bool:
    value = _value(session, graph, text)
    if not isinstance(value, bool):
        raise Problem(f"`when` must be true or false, and `{text}` gave {_shown(value)}.")
    return value


def _variables(session: Session, graph: Graph, node: Node, item: Any) -> dict[str, str]:
    values = {} if item is None else {"ITEM": item}
    values |= {name: _value(session, graph, text, item) for name, text in node.env.items()}
    variables = {name: value if isinstance(value, str) else hand_back.as_json(value) for name, value in values.items()}
    for name, text in variables.items():
        if values[name] is None or "\0" in text or len(text.encode()) > MAX_VARIABLE:
            raise Problem(
                f"The variable {name} must be text of at most {MAX_VARIABLE:,} bytes: {_shown(values[name])}."
            )
    return variables


def _value(session: Session, graph: Graph, text: str, item: Any = None) -> Any:
    """A result that lacks what is read from it is an error: a branch is never skipped because of a malformed one."""
    handed, facts = Handover.of(session.contract), {}
    for id, *rest in expressions.paths(text):
        if id == "item" and item is not None:
            facts[id] = item
        elif handed.listed or id not in graph.vertices:
            facts[id] = handed.inputs.get(id)
        else:
            vertex = graph.vertices[id]
            result = (facts.setdefault(id, hand_back.of_node(session, vertex)))["result"]
            if vertex.state == "done" and rest[:1] == ["result"] and (name := _lacking(vertex.node, result, rest[1:])):
                raise Problem(f"`{text}` reads `{name}`, which the result of `{id}` lacks: {_shown(result)}.")
    return expressions.evaluate(text, facts)


def _lacking(node: Node, value: Any, names: list[str]) -> str | None:
    """The first of these nested fields that is not there. A schema may leave one out, and a field may be null."""
    for name in names:
        if not isinstance(value, dict) or (name not in value and not (node.result or node.reviews)):
            return name
        if (value := value.get(name)) is None:
            break
    return None


def _shown(value: Any) -> str:
    return one_line(hand_back.as_json(value), 200)
