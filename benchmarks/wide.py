"""Commands and pages on large inputs, each against itself on a tenth. Nothing may grow faster than its job needs."""

import itertools
import json
import shutil
import subprocess
import sysconfig
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import psutil

from benchmarks import crowds, material, workflows
from benchmarks.harness import Row, main, scratch, seconds
from longrein.client import Client
from longrein.testing import Request, Scratch, call
from longrein.testing.script import Turn
from tests.calc import CALC, CHECK, DONE, FIX, shell
from tests.served import served
from tests.supervisor import crashing

# The most that ten times the input may multiply the time by: if the job need not read it all, and if it must.
FLAT, LINEAR = 2, 15
IDLE_S, MONTH_S = 10, 30 * 86_400
PATHS = ("/", "/tasks/ID", "/api/tasks", "/api/inbox", "/api/tasks/ID", "/api/tasks/ID/graph", "/api/tasks/ID/log")
ASK = call("ask", question="Shall I go on?")


class Stopwatch:
    def __init__(self, made: Scratch) -> None:
        self.made = made
        # By command: its seconds, and how much they may grow.
        self.laps: dict[str, tuple[float, float]] = {}

    def time(self, growth: float, command: str, *more: str, exit: int = 0, note: str = "") -> bytes:
        """What the command prints. The arguments in `more` differ from run to run, or are beside the point."""
        made, began = self.made, time.perf_counter()
        done = subprocess.run(
            made.argv(*command.split(), *more), cwd=made.repo, env=made.env, input=b"", capture_output=True
        )
        self.laps[f"`{command}`{note}"] = time.perf_counter() - began, growth
        assert done.returncode == exit, f"{command} exited with {done.returncode}: {done.stdout[-999:] + done.stderr}"
        return done.stdout

    def run(self, growth: float, *options: str, exit: int = 0, note: str = "") -> str:
        return json.loads(self.time(growth, "run", "--json", *options, exit=exit, note=note))["id"]

    def pages(self, id: str, growth: float, note: str = "") -> None:
        """The first request for a page compiles its templates, and is not timed."""
        with served(self.made) as console:
            for path in PATHS:
                get = partial(console.get, path.replace("ID", id))
                assert get().status == 200, path
                self.laps[f"`GET {path}`{note}"] = seconds(get, 5), growth

    def evidence(self, id: str, growth: float, exit: int = 0) -> None:
        """All that reads an ended task, and at last erases it."""
        bundle = str(self.made.home / "bundle.zip")
        self.time(FLAT, "ls")
        self.time(FLAT, "diff", id)
        self.time(growth, "wait", id, exit=exit)
        for command in ("show", "show --json", "log", "log --full --json", "audit"):
            self.time(growth, command, id)
        self.time(growth, "review")
        self.time(growth, "export", id, "-o", bundle)
        self.time(growth, "audit", bundle, note=" of a bundle")
        self.time(growth, "export --html", id, "-o", f"{bundle}.html")
        self.pages(id, growth)
        self.time(LINEAR, "purge", "--yes", id)


def source_tree(watch: Stopwatch, files: int) -> None:
    """The installed packages as they are, with their data, their binaries and their uneven folders."""
    made, packages = watch.made, Path(sysconfig.get_path("purelib"))
    found = (path for path in sorted(packages.rglob("*")) if path.is_file() and path.stat().st_size < 2**20)
    for number, path in zip(range(files), itertools.cycle(real := [p for p in found if p.suffix != ".pyc"])):
        copy = made.repo / f"lib{number // len(real)}" / path.relative_to(packages)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    made.write(CALC)
    made.git("add", ".")
    made.git("-c", "gc.auto=0", "commit", "--quiet", "-m", "Import")
    made.model.script([call("list"), call("search", pattern="def add"), FIX, shell(CHECK), DONE])
    watch.run(LINEAR, "Fix add", "--check", CHECK, note=", the first")
    id = watch.run(LINEAR, "Fix add", "--check", CHECK)
    watch.time(LINEAR, "run --dry-run", "Fix add")
    watch.time(LINEAR, "retry", id)
    watch.time(LINEAR, "shell", "-c", "true")
    watch.time(LINEAR, "apply", id)
    watch.time(FLAT, "init")
    watch.time(LINEAR, "gc")
    watch.evidence(id, FLAT)


def long_task(watch: Stopwatch, turns: int) -> None:
    made = watch.made
    made.commit(CALC | {"notes.txt": "".join(f"Line {number} of the notes.\n" for number in range(100))})
    settings = {
        "config.toml": f'[models."{made.env["LONGREIN_MODEL"]}"]\ncontext_tokens = 16000\n',
        "roles/long.yaml": "extends: builder\nlimits: {turns: 1000000, tokens: 100000000000}",
    }
    made.write(settings, made.home)
    reads = (call("read", path="notes.txt", offset=1 + turn % 90, limit=5) for turn in range(turns))
    calls = itertools.chain(reads, [ASK, FIX], itertools.repeat(DONE))

    def script(request: Request) -> Turn:
        return next(calls) if request.verbs else "A summary."

    made.model.script(script)
    id = watch.run(LINEAR, "Fix add", "--role", "long", "--check", CHECK, exit=4)
    watch.time(FLAT, "inbox")
    watch.time(LINEAR, "show --prompt", id)
    watch.time(LINEAR, "steer", id, "Be brief.")
    watch.time(FLAT, "pause", id)
    watch.time(LINEAR, "takeover", id, "-c", "true")
    watch.time(LINEAR, "wait", id, exit=4, note=" while it resumes")
    watch.time(FLAT, "answer", id, "Yes.")
    made.json("wait", id, exit=0)
    watch.time(LINEAR, "continue --detach", id, "Go on.")
    watch.evidence(id, LINEAR)


def large_output(watch: Stopwatch, megabytes: int) -> None:
    made = watch.made
    made.commit(CALC | {"text": b"".join(material.pieces(512))})
    made.model.script([shell(f"for _ in $(seq {megabytes}); do cat text; done"), FIX, DONE])
    watch.evidence(watch.run(LINEAR, "Fix add", "--check", CHECK), LINEAR)


def full_store(watch: Stopwatch, tasks: int) -> None:
    made = watch.made
    made.commit(CALC)
    with Client(made.repo, home=made.home) as client:
        client.store.db.now = lambda: time.time() - MONTH_S  # Before the periods that reviews sum up.
        crowds.fill(client, crashing.contract_for(made, checks=[CHECK]), tasks)
    made.model.script([FIX, DONE])
    watch.time(FLAT, "up")
    id = watch.run(FLAT, "Fix add", "--check", CHECK)
    for command in ("ls --all", "inbox", "guard", "gc", "memory", "roles", "schedule", "down"):
        watch.time(FLAT, command)
    watch.evidence(id, FLAT)


def large_tree(watch: Stopwatch, nodes: int) -> None:
    made = watch.made
    waiting = {"nodes": [{"id": f"n{number}", "approval": "Go on?"} for number in range(nodes)]}
    plans = {"idle": workflows.graph("fan-out", nodes), "waiting": waiting | {"policies": {"max_parallel": nodes}}}
    workflows.install(made, plans)
    watch.time(LINEAR, "run --dry-run", "--workflow", "idle")
    ended = watch.run(LINEAR, "--workflow", "idle")
    id = made.json("run", "--workflow", "waiting", "--detach")["id"]
    with Client(made.repo, home=made.home) as client:
        made.until(lambda: not client.store.db.run("any_work"), 600)
    for command in ("inbox", "guard"):
        watch.time(LINEAR, command, note=" while all wait")
    watch.pages(id, LINEAR, " while all wait")
    for command in ("show", "pause", "resume", "cancel"):
        watch.time(LINEAR, command, id, note=" while all wait")
    watch.evidence(ended, LINEAR)


INPUTS: dict[Callable[[Stopwatch, int], None], tuple[int, str]] = {
    source_tree: (20_000, "files of real source"),
    long_task: (10_000, "turns"),
    large_output: (200, "MB of output"),
    full_store: (100_000, "tasks stored"),
    large_tree: (10_000, "nodes"),
}


def laps(scene: Callable[[Stopwatch, int], None], size: int) -> dict[str, tuple[float, float]]:
    with scratch("messages") as made:
        scene(watch := Stopwatch(made), max(1, size))
        return watch.laps


def idle_cpu() -> Row:
    """With a task that waits for a person, so that it has a reason to stay."""
    with scratch() as made:
        made.commit(CALC)
        made.model.script([ASK])
        made.json("run", "Fix add", "--no-check", exit=4)
        supervisor = psutil.Process(crashing.supervisor_pid(made))
        time.sleep(1)
        before = sum(supervisor.cpu_times()[:4])
        time.sleep(IDLE_S)
        used = sum(supervisor.cpu_times()[:4]) - before
    return Row(f"CPU of an idle supervisor, over {IDLE_S} s", 100 * used / IDLE_S, "%", 0.1)


def measure(scale: float = 1.0) -> Iterator[Row]:
    for scene, (size, of) in INPUTS.items():
        size = int(size * scale)
        small, large = laps(scene, size // 10), laps(scene, size)
        for command, (taken, growth) in large.items():
            yield Row(f"{command}, {size:,} {of}", 1000 * taken, "ms", growth, "a tenth", 1000 * small[command][0])
    yield idle_cpu()


if __name__ == "__main__":
    main(measure)
