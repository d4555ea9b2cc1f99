"""Chains and fan-outs of nodes that do nothing. Each is an ordinary task, of a Python runner found by entry point."""

import json
import subprocess
import time

from benchmarks.harness import Row, main, scratch

SIZES = (1000, 10_000)
# Cost is linear if a node of the large graph costs about what one of the small graph does.
MOST_GROWTH = 1.5
PACKAGE = {
    "idle.py": (
        "from longrein.core.events import Proposed\n\n\n"
        'async def run(session):\n    return Proposed("answered", "Nothing to do.")\n'
    ),
    "idle-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: idle\nVersion: 1\n",
    "idle-1.dist-info/entry_points.txt": "[longrein.runners]\nidle = idle:run\n",
}


def graph(shape: str, size: int) -> dict[str, object]:
    ids = [f"n{number}" for number in range(size)]
    after = [[], *([id] for id in ids)] if shape == "chain" else [[] for _ in ids]
    nodes = [{"id": id, "role": "idle", "depends_on": on} for id, on in zip(ids, after, strict=False)]
    return {"nodes": nodes if shape == "chain" else [*nodes, {"id": "join", "role": "idle", "depends_on": ids}]}


def timed(shape: str, size: int) -> tuple[float, float]:
    """The seconds from queueing to the outcome, and those of the whole command, with the supervisor up."""
    with scratch() as place:
        place.write(PACKAGE, under=place.home / "package")
        place.env["PYTHONPATH"] = str(place.home / "package")
        files = {f"workflows/{name}.json": json.dumps(graph(shape, n)) for name, n in (("warm", 2), ("timed", size))}
        place.write({"roles/idle.yaml": "runner: idle\n", **files}, under=place.home)
        place.json("run", "--workflow", "warm", exit=0)
        began = time.perf_counter()
        argv = place.argv("run", "--workflow", "timed", "--json")
        done = subprocess.run(argv, cwd=place.repo, env=place.env, stdout=subprocess.PIPE, check=True)
        whole, task = time.perf_counter() - began, json.loads(done.stdout)
        if len(task["children"]) != size + (shape == "fan-out"):
            raise RuntimeError(f"Not every node ran once: {task['summary']}")
        return task["updated"] - task["created"], whole


def measure(scale: float = 1.0) -> list[Row]:
    rows = []
    for shape in ("chain", "fan-out"):
        each = []
        for size in (max(2, int(size * scale)) for size in SIZES):
            running, whole = timed(shape, size)
            each.append(running / size)
            rows.append(Row(f"A {shape} of {size:,} no-op nodes, from queued to ended", running, "s"))
            rows.append(Row(f"A {shape} of {size:,} no-op nodes, the whole command", whole, "s"))
        rows.append(
            Row(f"Cost of a node in the larger {shape}, against the smaller", each[1] / each[0], "times", MOST_GROWTH)
        )
    return rows


if __name__ == "__main__":
    main(measure)
