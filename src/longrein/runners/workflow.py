"""The workflow runner: a program follows the plan in the task's ledger. It needs no model and no box."""

from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.core.text import some
from longrein.core.workflow import Node, Workflow, parse
from longrein.core.workflow.graph import Graph
from longrein.core.workflow.handover import Handover, startable
from longrein.core.workflow.validation import validate
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.workflow import children, engine, hand_back, judging, report

REPLAN = (
    "Replan a workflow that cannot go on as it is.\n\nCall `plan` with the whole new workflow. A finished node that "
    "you repeat unchanged is not run again, and the work so far is kept. The workflow as it stands:"
)


async def run(session: Session) -> e.Step:
    graph = session.view(Graph)
    if not graph.plan:
        raise Problem("This task has no workflow; start one with `longrein run --workflow FILE`.")
    if graph.returned and not _red_all_along(session):
        if not (blamed := await judging.blame(session, graph, graph.returned)):
            return graph.returned.final()
        session.record(blamed)
    while not (step := await engine.advance(session)):
        if not graph.halt or graph.halt.choice != "replan":
            return _ending(session, graph)
        replanned = _replan(session, graph)
        if not isinstance(replanned, e.Planned | e.Decided):
            return replanned
        session.record(replanned)
    return step


def _red_all_along(session: Session) -> bool:
    """Whether only checks failed that nobody named and that fail on the base too. Verification asks about those."""
    found = {check.command for check in session.contract.checks if not check.named}
    failed = [check for check in session.task.checks if check.after != "passed"]
    first = len(session.view(Verdicts).returned) == 1
    return first and bool(failed) and all(check.command in found and check.before != "passed" for check in failed)


def _ending(session: Session, graph: Graph) -> e.Proposed | e.Ended:
    if assessed := report.assessed(session, graph):
        session.record(*assessed)
    facts = {id: hand_back.of_node(session, vertex) for id, vertex in graph.vertices.items()}
    results = {id: known["result"] for id, known in facts.items() if known["result"] is not None}
    listed = Handover.of(session.contract).listed
    result = [_of_item(graph.vertices[id].node, known) for id, known in facts.items()] if listed else results or None
    if failure := report.failure(graph):
        return msgspec.structs.replace(failure, result=result)
    if session.task.tree != session.contract.base:
        return e.Proposed("delivered", report.tally(graph), result)
    needless = [id for id, known in facts.items() if known["outcome"] == "no_change"]
    if any(graph.vertices[id].node.type != "test" for id in needless) and session.contract.role.delivers:
        return e.Proposed("no_change", f"No change was needed, by the word of {some(needless)}.", result)
    return e.Proposed("answered", report.tally(graph), result)


def _of_item(node: Node, known: dict[str, Any]) -> Any:
    """The list is all that dependents see of its items, so an agent that gave no result is quoted instead."""
    by_an_agent = node.role_name and not node.command
    return known["summary"] if by_an_agent and known["state"] == "done" and known["result"] is None else known["result"]


def _replan(session: Session, graph: Graph) -> e.Planned | e.Decided | e.Step:
    old, planner, name = graph.workflow, Handover.of(session.contract).planner, f"replan:{graph.decisions}"
    assert planner
    goal = f"{REPLAN}\n{hand_back.as_json(old)}\n\n{report.progress(session, graph)}"
    child = children.consult(session, name, planner, goal, Handover(plan_only=True))
    if not isinstance(child, Task):
        return child
    try:
        if child.outcome != "answered":
            raise Problem(f"It gave no plan: {child.summary}")
        new = msgspec.structs.replace(parse(child.result, "The plan"), goal=old.goal, intent=old.intent)
        validate(new, startable(session.contract), "The plan")
    except Problem as problem:
        return e.Decided(None, "stop", f"{planner.name} (task {child.id})", str(problem))
    if guards := _guards_at_stake(graph, new):
        if not (answer := session.answer(name)):
            reason = f"The new plan may go round {some(guards)}. Approve to run it."
            return session.request(name, "plan", reason, plan=msgspec.to_builtins(new))
        if not answer.approved:
            return e.Decided(None, "stop", answer.by, answer.text)
    return e.Planned(new)


def _guards_at_stake(graph: Graph, new: Workflow) -> list[str]:
    """A model's plan does not drop a review, or rearrange the work round an approval, on its own say."""
    dropped = graph.workflow.binding_reviews() - new.binding_reviews()
    unfinished = (vertex.node for vertex in graph.vertices.values() if vertex.state != "done")
    return [f"`{node.id}`" for node in unfinished if node.approval or node.workflow or node.id in dropped]
