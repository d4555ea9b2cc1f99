"""Where a task's workflow stands, as a fold of its ledger. An event costs what it touches, not the size of the graph.

Work is tracked as a set of bits, one for each change that was merged, so that any node's starting tree can be rebuilt.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from longrein.core import events as e
from longrein.core.workflow import CRITERION, Intent, Node, Workflow

# A node is on `standby` if it runs only when another fails, and `passed_over` if it failed and the rest went on.
NodeState = Literal["pending", "standby", "running", "done", "skipped", "passed_over", "failed"]
SETTLED: frozenset[NodeState] = frozenset({"done", "skipped", "passed_over"})


class Change(NamedTuple):
    """One node's work, or with no node the task's own. `merged` is all the work up to and including it."""

    ended: e.NodeEnded | None
    merged: str
    # The changes that it was made on.
    on: int


@dataclass(slots=True, eq=False)
class Vertex:
    node: Node
    state: NodeState = "pending"
    dependents: list[Vertex] = field(default_factory=list)
    unsettled: int = 0
    work: int = 0
    child: str | None = None
    failures: int = 0
    ended: e.NodeEnded | None = None
    # The failure that its next attempt is to put right, and for a handler the node that it serves.
    told: e.NodeEnded | None = None
    serves: Vertex | None = None
    # Whether its handler has run since it last failed.
    handled: bool = False


class Graph:
    def __init__(self) -> None:
        self.plan: e.Planned | None = None
        # The last that was stated. It goes on binding a later plan that states none.
        self.intent: Intent | None = None
        self.vertices: dict[str, Vertex] = {}
        # Ordered sets of nodes: those that can start, failures not yet dealt with, and failures left to the policy.
        self.ready: dict[Vertex, None] = {}
        self.troubled: dict[Vertex, None] = {}
        self.left: dict[Vertex, None] = {}
        # By the child's id: those that were started, and those among them that have ended and are not yet judged.
        self.running: dict[str, Vertex] = {}
        self.unjudged: dict[str, Vertex] = {}
        self.changes: list[Change] = []
        self.runs: dict[str, int] = {}
        self.decisions = 0
        # A decision to stop or to replan, which holds until the next plan.
        self.halt: e.Decided | None = None
        self.returned: e.Returned | None = None
        # For an agent's plan: whether its call is still open, and whether the last binding one stopped short.
        self.calling = self.fell_short = False
        # The nodes whose last attempt failed, under this plan or an earlier one.
        self.failures: dict[str, e.NodeEnded] = {}
        # The nodes of binding plans with a review whose last word was to ask for changes.
        self.objectors: set[str] = set()
        self.steers: list[e.Steered] = []
        self.done_since_review, self.reviewed_at = 0, 0.0
        self._finished: dict[str, Vertex] = {}
        self._floor = 0

    @property
    def workflow(self) -> Workflow:
        assert self.plan
        return self.plan.workflow

    @property
    def all_work(self) -> int:
        return (1 << len(self.changes)) - 1

    def work_for(self, vertex: Vertex) -> int:
        """The changes that a node starts from."""
        work = vertex.work | self._floor
        for id in vertex.node.depends_on:
            work |= self.vertices[id].work
        return work

    def downstream(self, vertex: Vertex) -> list[Vertex]:
        """The node and all that rests on it."""
        found, seen = [vertex], {vertex}
        for member in found:
            found += (fresh := [other for other in member.dependents if other not in seen])
            seen.update(fresh)
        return found

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Spawned() if event.node:
                vertex = self.running[event.child] = self.vertices[event.node]
                vertex.state, vertex.child = "running", event.child
                self.runs[event.node] = self.runs.get(event.node, 0) + 1
                del self.ready[vertex]
            case e.ChildEnded() if event.child in self.running:
                self.unjudged[event.child] = self.running[event.child]
            case e.NodeEnded():
                self._end(self.vertices[event.node], event)
            case e.Decided():
                self.reviewed_at = self.reviewed_at if event.node else entry.at
                self._decide(event)
            case e.Planned():
                self._start(event)
                self.reviewed_at, self.calling = entry.at, bool(event.call)
            case e.CallEnded() if self.plan and event.call == self.plan.call:
                self.calling = False
                self.fell_short = event.status != "ok" if self.plan.binding else self.fell_short
            case e.Checkpoint() if not self.changes or event.tree != self.changes[-1].merged:
                self.changes.append(Change(None, event.tree, self.all_work))
                self._floor = self.all_work
            case e.Returned():
                self.returned = event
            case e.Proposed():
                self.returned = None
            case e.Steered():
                self.steers.append(event)

    def _start(self, plan: e.Planned) -> None:
        """A node that finished under an earlier plan is kept, unless it, or something upstream of it, is new."""
        done = ((id, vertex) for id, vertex in self.vertices.items() if vertex.state == "done")
        self._finished |= {id: vertex for id, vertex in done if not id.startswith(CRITERION)}
        self.intent = plan.workflow.intent or self.intent
        earlier = self.vertices
        self.plan, self.halt, self.done_since_review, self._floor = plan, None, 0, self.all_work
        self.vertices = {node.id: Vertex(node) for node in plan.workflow.all_nodes()}
        self.ready, self.troubled, self.left, self.running, self.unjudged = {}, {}, {}, {}, {}
        handlers = plan.workflow.handlers()
        for id, vertex in self.vertices.items():
            if id in handlers:
                vertex.state = "standby"
                continue
            for other in set(vertex.node.depends_on):
                self.vertices[other].dependents.append(vertex)
            self._await(vertex)
        candidates = list(self.ready)
        for vertex in candidates:
            # An approval covers only what was to follow it.
            old = self._done_before(vertex)
            covered = self.downstream(vertex) if old and vertex.node.approval else ()
            if old and all(_is_among(other.node, earlier) for other in covered):
                vertex.child, vertex.ended = old.child, old.ended
                self._settle(vertex, "done")
                candidates += (other for other in vertex.dependents if other in self.ready)

    def _done_before(self, vertex: Vertex) -> Vertex | None:
        old = self._finished.get(vertex.node.id)
        return (
            old if old and old.ended and old.ended.status == "done" and _is_among(vertex.node, self._finished) else None
        )

    def _end(self, vertex: Vertex, event: e.NodeEnded) -> None:
        self.running.pop(event.child or "", None)
        self.unjudged.pop(event.child or "", None)
        vertex.ended, vertex.work, self.returned = event, self.work_for(vertex), None
        if event.status == "done" and event.node in self.objectors and vertex.node.holds_review:
            self.objectors.remove(event.node)
        elif event.objects and vertex.node.holds_review and self.plan and self.plan.binding:
            self.objectors.add(event.node)
        if event.merged:
            self.changes.append(Change(event, event.merged, vertex.work))
            vertex.work |= 1 << len(self.changes) - 1
        if event.status == "failed":
            self.ready.pop(vertex, None)
            vertex.state, vertex.handled, self.troubled[vertex] = "failed", False, None
            vertex.failures += 1
            self.failures[event.node] = event
        else:
            self.failures.pop(event.node, None)
            self.done_since_review += event.status != "skipped"
            self._settle(vertex, "skipped" if event.status == "skipped" else "done")

    def _decide(self, event: e.Decided) -> None:
        self.decisions += bool(event.by)
        if event.choice in ("stop", "replan"):
            self.halt = event
            return
        if not event.node:
            self.done_since_review = 0
            return
        vertex = self.vertices[event.node]
        self.troubled.pop(vertex, None)
        self.left.pop(vertex, None)
        match event.choice:
            case "leave":
                self.left[vertex] = None
            case "skip":
                self.objectors.discard(event.node)
                self._settle(vertex, "passed_over")
            case "retry":
                vertex.state, vertex.told, self.ready[vertex] = "pending", vertex.ended, None
            case "redo":
                self._again(vertex, vertex.ended, self.all_work)
            case "jump":
                target = self.vertices[vertex.node.jump or ""]
                self._again(target, vertex.ended, vertex.work)
                vertex.told = vertex.ended
                target.serves = None if target.dependents else vertex

    def _again(self, vertex: Vertex, told: e.NodeEnded | None, work: int) -> None:
        """Runs a node once more, on this work too. All that rested on it has to follow; none of it is running."""
        stale = self.downstream(vertex)
        for member in stale:
            member.state, member.told = "pending", None
            self._finished.pop(member.node.id, None)
            for group in (self.ready, self.troubled, self.left):
                group.pop(member, None)
        for member in stale[1:]:
            self._await(member)
        vertex.told, vertex.work, self.ready[vertex] = told, vertex.work | work, None

    def _await(self, vertex: Vertex) -> None:
        vertex.unsettled = sum(self.vertices[id].state not in SETTLED for id in set(vertex.node.depends_on))
        if not vertex.unsettled:
            self.ready[vertex] = None

    def _settle(self, vertex: Vertex, state: NodeState) -> None:
        vertex.state = state
        self.ready.pop(vertex, None)
        if (served := vertex.serves) and served.state == "failed":
            served.work, served.handled, self.troubled[served] = served.work | vertex.work, True, None
        vertex.serves = None
        for other in vertex.dependents:
            other.unsettled -= 1
            if not other.unsettled and other.state == "pending":
                self.ready[other] = None


def _is_among(node: Node, vertices: dict[str, Vertex]) -> bool:
    return node.id in vertices and vertices[node.id].node.does_the_same_as(node)
