"""What a plan has come to, in words: for the person, for verification, and for whoever decides what is next."""

from collections import Counter

from longrein.core import events as e
from longrein.core.text import counted, one_line, some
from longrein.core.workflow import evidence_node
from longrein.core.workflow.graph import SETTLED, Graph, Vertex
from longrein.session.session import Session
from longrein.session.workflow import hand_back

MAX_NAMED = 5
WITHOUT = "Done without"


def failure(graph: Graph) -> e.Ended | None:
    """The ending of a plan that has stopped short."""
    unfinished = [vertex for vertex in graph.vertices.values() if vertex.state not in (*SETTLED, "standby")]
    if not unfinished:
        return None
    failed = [vertex.ended for vertex in unfinished if vertex.state == "failed" and vertex.ended]
    lines = [f"The node `{ended.node}` failed. {ended.reason}" for ended in failed[:MAX_NAMED]]
    if (halt := graph.halt) and halt.by:
        lines.append(f"{halt.by} chose to {halt.choice}. {halt.reason}".strip())
    if waiting := [vertex.node.id for vertex in unfinished if vertex.state == "pending"]:
        lines.append(f"Not started: {some(waiting)}.")
    causes = [ended.cause for ended in failed if ended.cause == "conflict" or not (ended.child or ended.final)]
    return e.Ended("error", "\n".join([*lines, tally(graph)]), next(iter(causes), "child"))


def tally(graph: Graph) -> str:
    counts = Counter(vertex.state.replace("_", " ") for vertex in graph.vertices.values() if vertex.state != "standby")
    return f"{counted(counts.total(), 'node')}: {', '.join(f'{count:,} {state}' for state, count in counts.items())}."


def progress(session: Session, graph: Graph) -> str:
    workflow, scope = graph.workflow, session.contract.scope
    facts = {
        f"the node `{id}`": {"title": vertex.node.title, **hand_back.of_node(session, vertex, scope)}
        for id, vertex in sorted(graph.vertices.items(), key=lambda pair: pair[1].state != "failed")
    }
    parts = [f"Its goal: {workflow.goal or session.contract.goal}", *hand_back.intent_lines(workflow.intent)]
    return "\n\n".join([*parts, hand_back.as_data(facts, hand_back.MAX_BRIEFING)])


def assessed(session: Session, graph: Graph) -> list[e.Assessed]:
    """The event that maps each criterion to its evidence, if the plan has criteria."""
    if not (intent := graph.workflow.intent) or not intent.criteria:
        return []
    found = (
        e.Assessment(criterion.text, _evidence(session, graph.vertices.get(evidence_node(number, criterion) or "")))
        for number, criterion in enumerate(intent.criteria, 1)
    )
    return [e.Assessed(tuple(found))]


def caveats(session: Session) -> list[str]:
    graph = session.view(Graph)
    if not graph.plan:
        return []
    found = [
        f"{WITHOUT} `{ended.node}`, which failed: {one_line(ended.reason, 300)}"
        for ended in list(graph.failures.values())[:MAX_NAMED]
    ]
    if len(graph.failures) > MAX_NAMED:
        found.append(f"{WITHOUT} {len(graph.failures) - MAX_NAMED:,} more that failed.")
    done = (vertex.ended for vertex in graph.vertices.values() if vertex.state == "done" and vertex.ended)
    remarks = [f"`{ended.node}`: {ended.reason}" for ended in done if ended.status == "done" and ended.reason]
    return found + remarks[:MAX_NAMED]


def _evidence(session: Session, vertex: Vertex | None) -> str | None:
    if not vertex or vertex.state != "done" or not vertex.child:
        return None
    node, child = vertex.node, session.store.get(vertex.child)
    if node.command:
        return f"`{node.command}` {'failed, as it had to' if node.expect == 'fail' else 'passed'} (task {child.id})"
    if child.verified:
        return f"{some([f'`{check.command}`' for check in child.checks])} passed in `{node.id}` (task {child.id})"
    return f"only the word of `{node.id}` (task {child.id}): {one_line(child.summary or '', 200)}"
