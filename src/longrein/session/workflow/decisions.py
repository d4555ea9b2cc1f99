"""What happens after a failure, and at a review of the whole: by the policy, or by a pick from a closed set."""

from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.task import Task
from longrein.core.workflow import LOOP_ATTEMPTS, POLICIES
from longrein.core.workflow.graph import Graph, Vertex
from longrein.core.workflow.handover import Handover, adviser, startable
from longrein.session.session import Session
from longrein.session.workflow import children, report

# After this many picks in one task, a role no longer decides in place of a person.
MAX_DECISIONS_BY_ROLE = 10
CADENCE = (
    "Review the progress of a workflow.\n\nCompare the evidence so far with its goal and intent. Pick `go_on` if it "
    "is on course, `replan` if the remaining steps will not meet the goal, and `ask` if the user must decide."
)


def by_policy(session: Session, graph: Graph) -> None:
    for vertex in list(graph.troubled):
        if not graph.halt and vertex in graph.troubled and (decided := _by_policy(graph, vertex)):
            session.record(decided)


def review_is_due(session: Session, graph: Graph) -> bool:
    cadence = graph.workflow.policies.review_every
    if not cadence or not graph.done_since_review or not graph.ready:
        return False
    late = cadence.minutes and session.store.db.now() - graph.reviewed_at >= cadence.minutes * 60
    return bool(late or (cadence.nodes and graph.done_since_review >= cadence.nodes))


def when_idle(session: Session, graph: Graph) -> e.Step | None:
    """Asks only once nothing else can run, so that independent work never waits for an answer."""
    step: e.Decided | e.Step | None = None
    if review_is_due(session, graph):
        step = _review(session, graph)
    elif vertex := next((vertex for vertex in graph.left if _policy(graph, vertex) == "ask_decision"), None):
        step = _decide(session, graph, vertex)
    if isinstance(step, e.Decided):
        session.record(step)
        return None
    return step


def _policy(graph: Graph, vertex: Vertex) -> str:
    node, policies = vertex.node, graph.workflow.policies
    if vertex.ended and vertex.ended.cause == "conflict":
        # One that is final lay in a nested workflow, which has already decided.
        return "stop" if policies.on_conflict == "stop" or vertex.ended.final else "ask_decision"
    policy = node.on_failure if node.on_failure in POLICIES else policies.on_node_failed
    was_asked = node.for_each is not None and not node.jump and vertex.ended and vertex.ended.child
    return "stop" if policy == "ask_decision" and was_asked else policy or "stop"


def _by_policy(graph: Graph, vertex: Vertex) -> e.Decided | None:
    """None while a jump has to wait."""
    node, ended, attempts = vertex.node, vertex.ended, graph.workflow.attempts(vertex.node)
    assert ended
    spare = vertex.failures < attempts
    if ended.cause == "conflict":
        resolves = graph.workflow.policies.on_conflict == "resolve" and not ended.final
        if resolves and vertex.failures < max(attempts, LOOP_ATTEMPTS):
            return _again(vertex)
    elif node.jump and ended.child:
        target = graph.vertices[node.jump]
        # A handler runs between attempts, and once even if there is to be no other.
        if not vertex.handled and (spare or (vertex.failures == 1 and not target.dependents)):
            busy = target.serves or any(other.state == "running" for other in graph.downstream(target))
            return None if busy else e.Decided(node.id, "jump")
        if spare:
            return e.Decided(node.id, "retry")
    elif spare and not ended.final and (ended.child or not node.command):
        # A command cannot learn from a failure of the merged work, and would only make its change twice.
        return _again(vertex)
    if node.optional and ended.cause == "child":
        return e.Decided(node.id, "skip")
    return e.Decided(node.id, "stop" if _policy(graph, vertex) == "stop" else "leave")


def _again(vertex: Vertex) -> e.Decided:
    """A node that failed for the sake of other work is done again on top of that work."""
    assert vertex.ended
    on_merged_work = vertex.ended.cause == "conflict" or not vertex.ended.child
    return e.Decided(vertex.node.id, "redo" if on_merged_work else "retry")


def _decide(session: Session, graph: Graph, vertex: Vertex) -> e.Decided | e.Step:
    node, ended, name = vertex.node, vertex.ended, graph.workflow.policies.decided_by
    assert ended
    # Skipping a node cannot make the checks on the merged work pass.
    skippable = bool(ended.child) or ended.final
    choices = ("retry", *["skip"] * skippable, *_replan(session, graph), "stop")
    question = ended.reason if ended.cause == "conflict" else f"The node `{node.id}` failed. {ended.reason}"
    picked = None
    if name and graph.decisions < MAX_DECISIONS_BY_ROLE and not node.approval:
        open_to_role = tuple(c for c in choices if c != "skip" or (ended.cause == "child" and not _guards(vertex)))
        goal = f"Decide what a workflow does about its failed node `{node.id}`.\n\nPick: {', '.join(open_to_role)}."
        picked = _from_role(session, graph, name, goal, open_to_role)
    picked = picked or _from_person(session, graph, question, choices)
    if not isinstance(picked, e.Decided):
        return picked
    choice = picked.choice
    if choice == "retry":
        can_jump = node.jump and ended.child and ended.cause != "conflict" and not vertex.handled
        choice = "jump" if can_jump and not graph.vertices[node.jump or ""].serves else _again(vertex).choice
    return e.Decided(node.id, choice, picked.by, picked.reason)


def _guards(vertex: Vertex) -> bool:
    """Whether going past this node could mean going past a review or a person."""
    return vertex.node.reviews or bool(vertex.node.workflow)


def _review(session: Session, graph: Graph) -> e.Decided | e.Step:
    replan = _replan(session, graph)
    picked = _from_role(session, graph, "reviewer", CADENCE, ("go_on", *replan, "ask"))
    if picked:
        return picked
    (child,) = session.store.select("child", id=session.task.id, name=f"decision:{graph.decisions + 1}")
    question = f"The review of the progress (task {child.id}) leaves it to you: {child.summary}"
    return _from_person(session, graph, question, ("go_on", *replan, "stop"))


def _replan(session: Session, graph: Graph) -> tuple[str, ...]:
    by_its_agent = graph.plan and graph.plan.call
    can = (by_its_agent or Handover.of(session.contract).planner) and graph.decisions < 2 * MAX_DECISIONS_BY_ROLE
    return ("replan",) if can else ()


def _from_role(
    session: Session, graph: Graph, name: str, goal: str, choices: tuple[str, ...]
) -> e.Decided | e.Step | None:
    """None if the role made no pick, or left it to a person."""
    schema = {"type": "object", "required": ["choice"], "properties": {"choice": {"type": "string", "enum": choices}}}
    role = adviser(startable(session.contract)[name.lower()], schema)
    goal = f"{goal}\n\n{report.progress(session, graph)}"
    child = children.consult(session, f"decision:{graph.decisions + 1}", role, goal, Handover())
    if not isinstance(child, Task):
        return child
    if child.outcome != "answered" or child.result["choice"] == "ask":
        return None
    return _picked(child.result["choice"], f"{role.name} (task {child.id})", child.summary or "")


def _from_person(session: Session, graph: Graph, question: str, choices: tuple[str, ...]) -> e.Decided | e.Asked:
    id = f"decision/{graph.decisions + 1}"
    if answer := session.answer(id):
        return _picked(answer.text, answer.by, "") if answer.approved else _picked("stop", answer.by, answer.text)
    return session.request(id, "decision", question, choices)


def _picked(choice: Any, by: str, reason: str) -> e.Decided:
    return msgspec.convert({"node": None, "choice": choice, "by": by, "reason": reason}, e.Decided)
