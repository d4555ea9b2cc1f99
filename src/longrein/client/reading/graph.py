"""A task's workflow as the fronts draw it: each node with its state, its task and its edges."""

from typing import NamedTuple

from longrein.core.task import Task
from longrein.core.views import fold
from longrein.core.workflow.graph import Graph, Vertex
from longrein.store import Store

# The live view asks several times a second.
MAX_LOOKED_AT = 300


class NodeView(NamedTuple):
    id: str
    title: str
    # Its role, or else `approval` or `workflow`.
    kind: str
    # `pending`, `standby`, `done`, `skipped`, `passed_over` or `failed`; while its task is open, that task's state.
    state: str
    # The task of its latest attempt.
    task: str | None
    attempts: int
    depends_on: tuple[str, ...]
    # The node that a failure jumps to.
    on_failure: str | None
    # Why it failed or was skipped.
    reason: str


def nodes(store: Store, task: Task) -> list[NodeView]:
    """The nodes of the task's latest plan, as written. A task that has planned nothing has none."""
    graph = fold(Graph, store.entries(task.id))

    def view(vertex: Vertex) -> NodeView:
        node, ended = vertex.node, vertex.ended
        state = store.get(vertex.child).state if vertex.child and vertex.state == "running" else vertex.state
        kind = node.role_name or ("approval" if node.approval else "workflow")
        reason = ended.reason if ended and state in ("failed", "skipped", "passed_over") else ""
        runs = graph.runs.get(node.id, 0)
        return NodeView(node.id, node.title, kind, state, vertex.child, runs, node.depends_on, node.jump, reason)

    return [view(vertex) for vertex in graph.vertices.values()]


def under_way(store: Store, task: Task, most: int) -> list[Task]:
    """The oldest unfinished tasks beneath this one, each followed by its own."""
    children: dict[str | None, list[Task]] = {}
    for member in store.select("open_in_tree", root=task.root, limit=MAX_LOOKED_AT):
        children.setdefault(member.parent, []).append(member)
    found, pending = list[Task](), children.get(task.id, [])[::-1]
    while pending and len(found) < most:
        found.append(pending.pop())
        pending += reversed(children.get(found[-1].id, []))
    return found
