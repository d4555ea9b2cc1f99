"""Random graphs, failures and crashes, on the real store and sessions. The test plays the supervisor."""

import asyncio
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.contract import Contract, Snapshot
from longrein.core.role import Limits, Role
from longrein.core.workflow import Node, Policies, Workflow
from longrein.core.workflow.graph import SETTLED, Graph
from longrein.core.workflow.handover import workflow_role
from longrein.core.workflow.validation import validate
from longrein.session.conduct import conduct
from longrein.session.journal import Journal
from longrein.session.session import Session
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor import wiring
from longrein.supervisor.keychain import Keychain
from longrein.trees.git import EMPTY_TREE
from longrein.trees.objects import FILE, Item, Objects

ROLES = {
    "step": Role("step", runner="step", read=("**",), write=("**",), outcomes=("delivered", "answered", "gave_up"))
}


class Crash(BaseException):
    pass


@st.composite
def workflows(draw):
    nodes = []
    for number in range(draw(st.integers(1, 8))):
        after = draw(st.lists(st.sampled_from(nodes), unique_by=lambda node: node.id, max_size=3)) if nodes else []
        ids = tuple(node.id for node in after)
        # The goal says how often the node fails first, and whether it then writes.
        goal = f"{draw(st.sampled_from([0, 0, 0, 1, 2, 9]))} {draw(st.sampled_from(['reads', 'writes']))}"
        keys = {
            "max_attempts": draw(st.integers(1, 3)),
            "optional": draw(st.booleans()),
            "on_failure": draw(st.sampled_from([None, None, "handler", *ids])),
        }
        nodes.append(Node(f"n{number}", ids, role="step", goal=goal, **keys))
    if any(node.on_failure == "handler" for node in nodes):
        nodes.append(Node("handler", role="step", goal="0 writes"))
    policy = draw(st.sampled_from(["stop", "continue", "ask_decision"]))
    return Workflow(
        tuple(draw(st.permutations(nodes))), policies=Policies(policy, max_parallel=draw(st.integers(1, 8)))
    )


async def step(session):
    (failures, kind), name = session.contract.goal.split(), session.task.name
    if int(name.partition("#")[2] or 1) <= int(failures):
        return e.Proposed("gave_up", "As told.")
    if kind == "reads":
        return e.Proposed("answered", "Read.")
    objects = session.objects
    session.record(await session.moved_to(objects.edit(session.task.base, {name: Item(FILE, objects.store(b"x"))})))
    return e.Proposed("delivered", "Wrote.")


async def run(folder, workflow, random, crashes):
    places = Places.find(folder)
    store = Store.open(places)
    store.db.execute("PRAGMA synchronous = OFF")
    services = wiring.services(places, Config(), store, lambda: asyncio.sleep(0), Keychain())
    services.runner = lambda name: step if name == "step" else wiring.runner(name)
    role = workflow_role(ROLES, Limits(tasks=10_000))
    store.create("root", Contract("Go", role, Snapshot(folder, EMPTY_TREE), EMPTY_TREE, "", roles=ROLES))
    store.append("root", e.Planned(workflow))
    real, written, journals = store._link, Counter(), {}

    def link(task, *rest):
        written["events"] += 1
        if written["events"] in crashes and written["in a session"]:
            raise Crash
        return real(task, *rest)

    store._link = link
    while not (root := store.get("root")).ended:
        if root.request:
            written["answers"] += 1
            choice = random.choice(root.request.choices) if written["answers"] < 5 else "stop"
            store.append("root", e.Answered(root.request.id, True, "tester", choice))
        queued = store.in_state("queued")
        assert queued, "the workflow waits for nothing"
        task = store.append(random.choice(sorted(queued, key=lambda task: task.name or "")).id, e.Claimed("tester"))
        journal = journals.setdefault(task.id, Journal(store, task))
        journal.begin(task)
        written["in a session"] = 1
        try:
            await conduct(Session(services, journal, store.contract(task)))
            written["in a session"] = 0
        except Crash:
            written["in a session"] = 0
            journals.clear()
            store.append(task.id, e.Moved("queued"))
    await services.transport.close()
    return store, root, Objects.of(places.project(folder))


@pytest.mark.slow
@settings(max_examples=60)
@given(workflows(), st.randoms(use_true_random=True), st.sets(st.integers(1, 150), max_size=25))
def test_no_node_is_lost_completed_twice_or_started_early(workflow, random, crashes):
    validate(workflow, ROLES, "drawn")
    with tempfile.TemporaryDirectory() as folder:
        store, root, objects = asyncio.run(run(str(Path(folder).resolve()), workflow, random, crashes))
        assert root.cause in (None, "child"), root.summary
        nodes, graph = {node.id: node for node in workflow.nodes}, Graph()
        settled, done, started, judged, files = set(), set(), [], [], {}
        for entry in store.entries("root"):
            match event := entry.event:
                case e.Spawned():
                    assert settled >= set(nodes[event.node].depends_on) and event.node not in done
                    seen = set(objects.items(store.get(event.child).base))
                    assert all(seen >= files.get(id, set()) for id in nodes[event.node].depends_on)
                    started.append(event.child)
                case e.NodeEnded():
                    judged.append(event.child)
                    if event.status == "done":
                        settled.add(event.node)
                        done |= {event.node} - {"handler"}
                        files[event.node] = set(objects.items(store.get(event.child).tree))
                case e.Decided(choice="skip"):
                    settled.add(event.node)
                case e.Decided(choice="jump") if nodes[event.node].on_failure != "handler":
                    again = {nodes[event.node].on_failure}
                    for _ in nodes:
                        again |= {id for id, node in nodes.items() if again & set(node.depends_on)}
                    settled, done = settled - again, done - again
            graph.apply(entry)
        children = store.subtree(root)[1:]
        assert sorted(started) == sorted(judged) == sorted(child.id for child in children)
        assert all(child.ended for child in children)
        assert set(objects.items(root.tree)) == {child.name for child in children if child.outcome == "delivered"}
        if root.state == "completed":
            assert settled >= nodes.keys() - {"handler"}
        elif not graph.halt:
            untried = (node for node in nodes.values() if node.id != "handler" and node.id not in graph.runs)
            assert not any(settled >= set(node.depends_on) for node in untried)
        assert all(
            (vertex.state in SETTLED) == (id in settled) for id, vertex in graph.vertices.items() if id != "handler"
        )
        store.db.close()
