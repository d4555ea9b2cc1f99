"""Decides what an ended child means for its node, and what a failed check of the whole means for the nodes."""

import asyncio

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.leases import Leases
from longrein.core.lifecycle import Cause
from longrein.core.task import Task
from longrein.core.text import one_line, some
from longrein.core.views import fold
from longrein.core.workflow import expressions
from longrein.core.workflow.graph import Graph, Vertex
from longrein.session.session import Session
from longrein.session.verification import checks
from longrein.session.workflow import hand_back, merging, report

# Each costs a run of all the checks.
MAX_CHECKED_ALONE = 8
MAX_REFUSALS = 5


async def judge(session: Session, graph: Graph) -> None:
    """Every child that has ended. A merge is recorded before the next, which builds on it."""
    events: list[e.Event] = []
    for id, vertex in list(graph.unjudged.items()):
        child = session.store.get(id)
        ended = await _merged(session, graph, child, _failure(session, vertex, child) or _verdict(vertex, child))
        events.append(ended)
        if ended.merged and ended.merged != session.task.tree:
            events.append(await session.moved_to(ended.merged))
        # A refusal shows in the report of every task above it, as the person reads only the one that they submitted.
        events += (e.Refused(one.what, f"{one.why} (in {child.name})") for one in child.refusals[:MAX_REFUSALS])
        if ended.merged:
            session.record(*events)
            events = []
    if events:
        session.record(*events)


async def _merged(session: Session, graph: Graph, child: Task, ended: e.NodeEnded) -> e.NodeEnded:
    node = graph.vertices[ended.node].node
    if ended.status == "done" and child.caveats and (node.workflow or node.for_each is not None):
        lost = [caveat for caveat in child.caveats if caveat.startswith(report.WITHOUT)]
        ended = e.NodeEnded(ended.node, "done", child.id, " ".join(lost))
    if ended.status == "failed" or child.tree == child.base:
        return ended
    if not session.contract.role.delivers:
        reason = "Its changes stay in its own task, since this role delivers none."
        return e.NodeEnded(ended.node, ended.status, child.id, reason)
    # The workspace is only a cache of the tree, which is about to move.
    await session.stop_box()
    await session.close_box()
    return await asyncio.to_thread(merging.merge, session, graph, child, _as_granted(session, child), ended)


def judge_objections(session: Session, graph: Graph) -> None:
    """A review that asked for changes stands until a review downstream of it approves."""
    if graph.left or graph.troubled:
        return
    for vertex in graph.vertices.values():
        if vertex.state == "done" and vertex.ended and vertex.ended.status == "objected":
            later = graph.downstream(vertex)[1:]
            if not any(other.node.reviews and other.state == "done" for other in later):
                reason = f"{vertex.ended.reason} No later review approved."
                session.record(e.NodeEnded(vertex.node.id, "failed", None, reason, "check_failed", final=True))


async def blame(session: Session, graph: Graph, returned: e.Returned) -> e.NodeEnded | None:
    """Verification turned the merged work down. That is the failure of the last node that wrote, if any did."""
    written = [(n, c.ended) for n, c in enumerate(graph.changes) if c.ended and c.ended.node in graph.vertices]
    if not written:
        return None
    built_on = 0
    for change in graph.changes:
        built_on |= change.on
    sides = [ended for number, ended in written if not built_on >> number & 1]
    cause, reason = returned.cause, f"On the merged work: {returned.reason}"
    if cause == "check_failed" and 1 < len(sides) <= MAX_CHECKED_ALONE and await _pass_alone(session, sides):
        names = some([f"`{side.node}` (task {side.child})" for side in sides], MAX_CHECKED_ALONE)
        cause, reason = "conflict", f"Conflict: {names} pass alone and fail together. {returned.reason}"
    return e.NodeEnded(written[-1][1].node, "failed", None, reason, cause, details=returned.details)


async def _pass_alone(session: Session, sides: list[e.NodeEnded]) -> bool:
    for side in sides:
        assert side.tree
        if any(checked.status != "passed" for checked in await checks.run(session, "node_alone", side.tree)):
            return False
    return True


def _as_granted(session: Session, child: Task) -> Contract:
    """The child's contract, with the paths that people let it write besides."""
    contract, leases = session.store.contract(child), fold(Leases, session.store.entries(child.id))
    granted = (grant.removeprefix("write:") for grant in leases.ever_approved if grant.startswith("write:"))
    role = msgspec.structs.replace(contract.role, write=(*contract.role.write, *granted))
    return msgspec.structs.replace(contract, role=role)


def _failure(session: Session, vertex: Vertex, child: Task) -> e.NodeEnded | None:
    if child.state == "completed":
        return None
    node, entries = vertex.node, list(session.store.entries(child.id))
    details = [entry.event.details for entry in entries if isinstance(entry.event, e.Returned)][-1:]
    details += (refusal.words for refusal in child.refusals[:MAX_REFUSALS])
    # A workflow has spent its own nodes' attempts.
    spent = node.for_each is not None or bool(node.workflow and not node.max_attempts)
    final = spent or child.outcome in ("cancelled", "denied")
    reason = f"{child.cause or child.outcome}: {child.summary}"
    cause: Cause = "child"
    if node.workflow or node.for_each is not None:
        # A conflict or an objection is no less one for being nested.
        inside = [other.ended for other in fold(Graph, entries).vertices.values() if other.state == "failed"]
        if child.cause == "conflict":
            cause, final = "conflict", True
        elif any(ended and ended.objects for ended in inside):
            cause = "check_failed"
    return e.NodeEnded(node.id, "failed", child.id, reason, cause, final, "\n".join(details))


def _verdict(vertex: Vertex, child: Task) -> e.NodeEnded:
    node, result = vertex.node, child.result if isinstance(child.result, dict) else {}
    must_approve = node.reviews and node.for_each is None
    if result.get("verdict") == "approve" or not (must_approve or result.get("verdict") == "request_changes"):
        return e.NodeEnded(node.id, "done", child.id)
    findings = hand_back.as_json(result["findings"]) if result.get("findings") else child.summary or ""
    reason = f"The review asks for changes: {one_line(findings, 600)}"
    conditions = [other.node.when for other in vertex.dependents]
    if conditions and all(text and any(p[0] == node.id for p in expressions.paths(text)) for text in conditions):
        return e.NodeEnded(node.id, "objected", child.id, reason)
    # Asking again about the same work, until some reviewer agrees, would be no review.
    return e.NodeEnded(node.id, "failed", child.id, reason, "check_failed", final=True)
