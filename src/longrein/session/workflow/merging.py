"""Combines the work of parallel writers. Every function blocks, and none touches the store."""

import posixpath
from collections.abc import Iterable

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.task import Task
from longrein.core.text import some
from longrein.core.workflow.graph import Graph
from longrein.environment import dependencies
from longrein.session.session import Session
from longrein.session.workflow import hand_back


def tree_of(session: Session, graph: Graph, work: int) -> str:
    """The base with just these changes. Where they apply only along with others, it has those too."""
    # How many of the changes, from the first on, are all among them: the place of the lowest bit that is not set.
    unbroken = (~work & (work + 1)).bit_length() - 1
    tree: str | None = graph.changes[unbroken - 1].merged if unbroken else session.contract.base
    for number in range(unbroken, work.bit_length()):
        if work >> number & 1 and tree and (ended := graph.changes[number].ended) and ended.base and ended.tree:
            tree = session.objects.merge(ended.base, tree, ended.tree).tree
    return tree or graph.changes[work.bit_length() - 1].merged


def merge(session: Session, graph: Graph, child: Task, contract: Contract, done: e.NodeEnded) -> e.NodeEnded:
    """`done` with the child's work merged into all the work so far, or else why that cannot be."""
    objects, ours, id = session.objects, session.task.tree, done.node
    paths = objects.paths(child.base, child.tree)
    # A child that starts tasks hands on their work, which it has itself held against their scopes.
    scope = contract.scope
    if contract.role.delegates:
        scope = msgspec.structs.replace(scope, read=("**",), write=("**",), reveal=("**",))
    if strays := [path for path in paths if scope.why_not_write(path)]:
        return e.NodeEnded(id, "failed", child.id, f"It changed files out of its scope: {some(strays)}.", "child")
    merged, clashes = objects.merge(child.base, ours, child.tree)
    what = "the same part of"
    declared = dependencies.changed(objects, contract, child.base, child.tree)
    if merged and merged != ours and (folders := set(map(posixpath.dirname, declared))):
        # Two sets of dependencies can merge line by line and still not resolve together.
        rivals = dependencies.changed(objects, contract, child.base, ours)
        clashes, what = tuple(p for p in rivals if posixpath.dirname(p) in folders), "the dependencies declared in"
    if not clashes:
        return msgspec.structs.replace(done, base=child.base, tree=child.tree, merged=merged)
    others = some(_authors(session, graph, graph.work_for(graph.vertices[id]), clashes))
    reason = f"Conflict: `{id}` (task {child.id}) and {others} changed {what} {some(clashes)}. Both sides are kept."
    patch = hand_back.diff(session, child, contract.role, contract.scope)
    details = f"The other side is now in the workspace. Make this change again, so that both hold:\n{patch}"
    return e.NodeEnded(id, "failed", child.id, reason, "conflict", details=details)


def _authors(session: Session, graph: Graph, seen: int, paths: Iterable[str]) -> list[str]:
    """Who changed these paths, among the changes that the other side had not seen."""
    found = [
        f"`{ended.node}` (task {ended.child})"
        for number, (ended, _, _) in enumerate(graph.changes)
        if not seen >> number & 1 and ended and ended.base and ended.tree
        if not set(session.objects.paths(ended.base, ended.tree)).isdisjoint(paths)
    ]
    return found or ["other work of this task"]
