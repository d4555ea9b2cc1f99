"""Chains, fan-outs and lone tasks that do nothing, beside LangGraph and DBOS.

Each node is an ordinary task, of a Python runner found by entry point. Every side is warmed up first, and is timed from
its start to its result, without the reading and checking of the graph.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from unittest.mock import patch

import msgspec

from benchmarks import peers
from benchmarks.harness import Row, in_turn, main, scratch
from longrein.client import Client
from longrein.client.submission import MAX_GOALS
from longrein.testing import Scratch
from tests.fleet import machines

PACKAGE = {
    "idle.py": (
        "from longrein.core.events import Proposed\n\n\n"
        'async def run(session):\n    return Proposed("answered", "Nothing to do.")\n'
    ),
    "idle-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: idle\nVersion: 1\n",
    "idle-1.dist-info/entry_points.txt": "[longrein.runners]\nidle = idle:run\n",
}
LANGGRAPH, DBOS_SQLITE, DBOS_POSTGRES = "LangGraph, SQLite", "DBOS, SQLite", "DBOS, PostgreSQL"


def graph(shape: str, size: int) -> dict[str, object]:
    ids = [f"n{number}" for number in range(size)]
    after = [[], *([id] for id in ids)] if shape == "chain" else [[] for _ in ids]
    nodes = [{"id": id, "role": "idle", "depends_on": on} for id, on in zip(ids, after, strict=False)]
    return {"nodes": nodes if shape == "chain" else [*nodes, {"id": "join", "role": "idle", "depends_on": ids}]}


def install(made: Scratch, plans: dict[str, object]) -> None:
    """The role `idle`, and these workflows by name."""
    made.write(PACKAGE, under=made.home / "package")
    made.env["PYTHONPATH"] = str(made.home / "package")
    files = {f"workflows/{name}.json": json.dumps(plan) for name, plan in plans.items()}
    made.write({"roles/idle.yaml": "runner: idle\n", **files}, under=made.home)


def nodes(shape: str, size: int) -> float:
    with scratch() as made:
        install(made, {"warm": graph(shape, 2), "timed": graph(shape, size)})
        made.json("run", "--workflow", "warm", exit=0)
        argv = made.argv("run", "--workflow", "timed", "--json")
        task = json.loads(subprocess.check_output(argv, cwd=made.repo, env=made.env))
        assert len(task["children"]) == size + (shape == "fan-out"), task["summary"]
        return task["updated"] - task["created"]


def tasks(size: int, *, together: bool) -> float:
    """From one client. Those that come one at a time are each on disk before the next, and reuse a snapshot."""
    with scratch() as made:
        install(made, {})
        made.json("up")
        with (
            patch.dict(os.environ, made.env, clear=True),
            patch.object(sys, "path", [*sys.path, made.env["PYTHONPATH"]]),
            Client(made.repo, home=made.home) as client,
        ):
            contract = client.store.contract(client.wait(client.submit("Do nothing", role="idle").id))
            goals, began = [f"Do nothing, {number}" for number in range(size)], time.perf_counter()
            if together:
                queued = client.submit_all(goals, role="idle")
            else:
                queued = [client.queue(msgspec.structs.replace(contract, goal=goal)) for goal in goals]
            assert all(client.wait(task.id).outcome == "answered" for task in reversed(queued))
            return time.perf_counter() - began


def peer(name: str, shape: str, size: int, postgres: str) -> float:
    with scratch() as made:
        file = made.home / "peer.db"
        script, store = {
            LANGGRAPH: ("with_langgraph", file),
            DBOS_SQLITE: ("with_dbos", f"sqlite:///{file}"),
            DBOS_POSTGRES: ("with_dbos", postgres),
        }[name]
        return float(peers.python(made, script, shape, size, store))


def against(measure: str, taken: dict[str, float], ours: str, target: float, *names: str) -> Iterator[Row]:
    """A row for each of these peers. The target is held against the best."""
    best = min(names, key=taken.__getitem__)
    for name in names:
        yield Row(measure, taken[ours], "s", target if name == best else None, name, taken[name])


def measure(scale: float = 1.0) -> Iterator[Row]:
    small, large = (max(2, int(size * scale)) for size in (1000, 10_000))
    with machines.servers(temporal=False) as servers:

        def race(shape: str, size: int, *names: str, **ours: Callable[[], float]) -> dict[str, float]:
            def theirs(name: str) -> float:
                return peer(name, shape, size, machines.new_database(servers))

            return in_turn(5 if size == small else 3, ours | {name: partial(theirs, name) for name in names})

        name = f"A chain of {small:,} no-op nodes"
        taken = race("chain", small, LANGGRAPH, DBOS_SQLITE, DBOS_POSTGRES, ours=partial(nodes, "chain", small))
        yield from against(name, taken, "ours", 1 / 2, LANGGRAPH, DBOS_SQLITE)
        yield Row(name, taken["ours"], "s", None, DBOS_POSTGRES, taken[DBOS_POSTGRES])
        # DBOS's threads fight over SQLite's one lock, which makes it by far the slowest here, and too slow for more.
        for size, target, more in ((small, 1, [DBOS_SQLITE]), (large, 1 / 4, [])):
            names = (LANGGRAPH, DBOS_POSTGRES, *more)
            taken = race("fan-out", size, *names, ours=partial(nodes, "fan-out", size))
            yield from against(f"A fan-out of {size:,} no-op nodes", taken, "ours", target, *names)
        size, names = min(small, MAX_GOALS), (DBOS_SQLITE, DBOS_POSTGRES)
        ways = {"submitted together": True, "queued one at a time": False}
        taken = race("tasks", size, *names, **{how: partial(tasks, size, together=it) for how, it in ways.items()})
        for how in ways:
            yield from against(f"{size:,} one-step tasks, {how}", taken, how, 1 / 4, *names)


if __name__ == "__main__":
    main(measure)
