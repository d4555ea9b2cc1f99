"""Takes a plan as far as it can go: judge what has ended, deal with failures, start what is ready, and again."""

from itertools import islice

from longrein.core import events as e
from longrein.core.text import some
from longrein.core.workflow.graph import Graph
from longrein.session import budget
from longrein.session.session import Session
from longrein.session.workflow import children, decisions, judging, nodes

NAMES_SHOWN = 3


async def advance(session: Session) -> e.Step | None:
    """None when nothing is running and nothing more will. Every move is an event, so any wake can make the next."""
    graph, entries, seen = session.view(Graph), session.journal.entries, -1
    while len(entries) > seen:  # Until a whole round records nothing.
        seen = len(entries)
        while graph.unjudged:
            await judging.judge(session, graph)
        if (graph.troubled or graph.left) and (refusal := budget.refused(session)):
            return refusal
        decisions.by_policy(session, graph)
        if not graph.halt and not decisions.review_is_due(session, graph) and (step := await _start(session, graph)):
            return step
        if seen == len(entries) and not graph.running and not graph.halt:
            if step := decisions.when_idle(session, graph):
                return step
            if seen == len(entries):
                judging.judge_objections(session, graph)
    if not graph.running:
        return None
    names = [vertex.node.id for vertex in islice(graph.running.values(), NAMES_SHOWN)]
    more = len(graph.running) - len(names)
    return e.Waiting(f"{some(names)} and {more:,} more" if more else some(names))


async def _start(session: Session, graph: Graph) -> e.Step | None:
    room = max(0, graph.workflow.policies.max_parallel - len(graph.running))
    starting, settled = [], []
    for vertex in list(islice(graph.ready, room)):
        prepared = await nodes.prepare(session, graph, vertex)
        if isinstance(prepared, e.NodeEnded):
            settled.append(prepared)
        else:
            starting.append(prepared)
    if settled:
        session.record(*settled)
    return children.spawn(session, starting) if starting else None
