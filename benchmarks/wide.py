"""Commands and pages on large inputs, each against itself on a tenth. Nothing may grow faster than its job needs."""

import itertools
import json
import shutil
import sysconfig
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from benchmarks import crowds, material, workflows
from benchmarks.harness import Row, main, scratch
from benchmarks.stopwatch import FLAT, IMAGE, LINEAR, Stopwatch, left_out
from longrein.client import Client
from longrein.testing import Request, call, finish
from longrein.testing.script import Turn
from longrein.trees.git import Git
from tests.calc import CALC, CHECK, DONE, FIX, GIVE_UP, role, shell
from tests.github import GitHub
from tests.served import served
from tests.supervisor import crashing
from tests.web import Web

IDLE_S, MONTH_S = 10, 30 * 86_400
ASK = call("ask", question="Shall I go on?")
# The first two take no input, and `benchmarks/fleet.py` is about the others.
NOT_HERE = {"demo", "selftest", "fleet", "worker"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def evidence(watch: Stopwatch, id: str, growth: float, exit: int = 0) -> None:
    """All that reads an ended task, and at last erases it."""
    bundle = str(watch.made.home / "bundle.zip")
    watch.time(FLAT, "ls")
    watch.time(FLAT, "diff", id)
    watch.time(growth, "wait", id, exit=exit)
    for command in ("show", "show --json", "log", "log --full --json", "audit"):
        watch.time(growth, command, id)
    watch.time(growth, "review")
    watch.time(growth, "export", id, "-o", bundle)
    watch.time(growth, "audit", bundle, note=" of a bundle")
    watch.time(growth, "export --html", id, "-o", f"{bundle}.html")
    began = time.perf_counter()
    with served(watch.made) as console:
        watch.laps["`console`, until it listens"] = time.perf_counter() - began, FLAT
        watch.pages(growth, console, id)
    watch.time(LINEAR, "purge", "--yes", id)


def errands(watch: Stopwatch, growth: float) -> None:
    """All that starts a task in some other way, or is about no task. The project is as `CALC` left it."""
    made = watch.made
    made.model.script([call("remember", text="It is add."), "It subtracts.", FIX, "Mended.", DONE])
    watch.time(growth, "chat", "--check", CHECK, input="What is wrong?\nFix it\n/finish\n")
    watch.time(FLAT, "memory")
    watch.time(FLAT, "memory forget", "--role", "builder")
    made.model.script([call("plan", workflow={"nodes": [{"id": "test", "command": CHECK}]})])
    watch.time(growth, "plan", "Test it")
    made.write({"NOTES.md": "Refunds take thirty days."})
    cited = {"claim": "A month.", "citations": [{"source": "NOTES.md", "passage": "Refunds take thirty days."}]}
    made.model.script(
        [call("search_sources", query="refunds"), finish("answered", result={"answer": "Soon.", "claims": [cited]})]
    )
    watch.time(FLAT, "report", watch.run(growth, "When?", "--role", "report", "--source", ".", note=" on documents"))
    (made.repo / "NOTES.md").unlink()
    made.model.script([GIVE_UP])
    watch.time(FLAT, "eval")
    with GitHub(made) as github:
        github.file_issue("add subtracts", labels=["agent"])
        watch.time(growth, "intake", "--label", "agent", "--role", "builder", "--check", CHECK)
    watch.time(growth, "schedule add", "yearly", "0 0 1 1 *", "--", "run", "Fix add")
    watch.time(FLAT, "schedule")
    watch.time(FLAT, "schedule remove", "yearly")
    made.write({".claude/agents/helper.md": "---\nname: helper\n---\nYou help.\n"})
    watch.time(FLAT, "roles import", "--project")
    watch.time(FLAT, "roles trust", "--yes")
    watch.time(FLAT, "roles show", "helper")
    watch.time(FLAT, "roles")
    watch.time(growth, "doctor")
    hello = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
    watch.time(FLAT, "mcp", input=json.dumps(hello) + "\n")
    with Web() as web:
        browsing(watch, growth, web)
        provider = f'[providers.openai]\nkey_file = "{made.home}/key"\nbase_url = "{made.model.url}/v1"\n'
        made.write({"config.toml": f'{provider}[notify]\nurls = ["json://{web.host}"]'}, made.home)
        watch.time(FLAT, "login", "openai", input=made.model.key)
        watch.time(FLAT, "notify")
        (made.home / "config.toml").unlink()


def browsing(watch: Stopwatch, growth: float, web: Web) -> None:
    made, steps = watch.made, watch.made.home / "steps.json"
    web.pages["/"] = b"Hello"
    steps.write_text(json.dumps({"goal": "Look", "steps": [{"do": "open", "url": web.url}], "outcome": "answered"}))
    id = json.loads(watch.time(growth, "steps run", str(steps), "--allow-host", web.host, "--json"))["id"]
    watch.time(FLAT, "steps show", id)
    with served(made) as console:
        watch.get(FLAT, console, IMAGE, id=id, sha256=made.events(id, "screenshot")[0]["image"]["sha256"])


def decisions(watch: Stopwatch, growth: float, id: str) -> None:
    """All that a person may do to a task, on both fronts. It has asked, and goes on with `DECIDED`."""
    made = watch.made

    def parked() -> str:
        return made.json("wait", id, exit=4)["id"]

    watch.time(FLAT, "inbox")
    watch.time(growth, "show --prompt", id)
    watch.time(growth, "steer", id, "Be brief.")
    watch.time(FLAT, "pause", id)
    watch.time(growth, "resume", id)
    watch.time(growth, "handover", id)
    watch.time(growth, "takeover", id, "-c", "true")
    watch.time(growth, "wait", id, exit=4, note=" while it resumes")
    watch.time(growth, "revoke", id, "host:one.invalid")
    watch.time(growth, "answer", id, "Yes.")
    watch.time(growth, "reject", parked())
    watch.time(growth, "approve", parked())
    with served(made) as console:
        watch.post(growth, console, "steer", parked(), text="Be briefer.")
        watch.post(growth, console, "revoke", id, grant="host:two.invalid")
        watch.post(growth, console, "pause", id)
        watch.post(growth, console, "resume", id)
        watch.post(growth, console, "answer", parked(), text="Yes.")
        watch.post(growth, console, "reject", parked())
        watch.post(growth, console, "approve", parked())
        made.json("wait", id, exit=0)
        made.model.script([ASK])
        watch.time(growth, "cancel", watch.post(growth, console, "", goal="Fix add"))
        for action, more in (("retry", {}), ("continue", {"text": "Go on."})):
            watch.post(growth, console, "cancel", watch.post(growth, console, action, id, **more))
            made.json(
                "cancel", json.loads(watch.time(growth, f"{action} --detach", "--json", id, *more.values()))["id"]
            )
        watch.post(growth, console, "apply", id)


DECIDED = [*[ASK, shell("echo one"), shell("echo two")] * 2, FIX, DONE]
CAREFUL = """
extends: builder
ask_first: [shell]
hosts: [one.invalid, two.invalid]
limits: {turns: 1000000, tokens: 100000000000}
"""


def careful(watch: Stopwatch, growth: float, note: str = "") -> str:
    return watch.run(growth, "Fix add", *role(watch.made, CAREFUL), "--check", CHECK, exit=4, note=note)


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
    # Long ago, as in a real project: a review reads the commits that are newer than its tasks.
    earlier = Git(made.repo, HOME=made.env["HOME"], GIT_COMMITTER_DATE=f"@{int(time.time() - MONTH_S)} +0000")
    earlier("commit", "--quiet", "-m", "Import", config={"gc.auto": "0"})
    made.model.script([call("list"), call("search", pattern="def add"), FIX, shell(CHECK), DONE])
    watch.run(LINEAR, "Fix add", "--check", CHECK, note=", the first")
    id = watch.run(LINEAR, "Fix add", "--check", CHECK)
    watch.time(LINEAR, "run --dry-run", "Fix add")
    watch.time(LINEAR, "retry", id)
    watch.time(LINEAR, "shell", "-c", "true")
    errands(watch, LINEAR)
    made.model.script(DECIDED)
    decisions(watch, LINEAR, careful(watch, LINEAR, " until it asks"))
    made.git("reset", "--quiet", "--hard", "origin/main")
    watch.time(LINEAR, "apply", id)
    watch.time(FLAT, "init")
    watch.time(LINEAR, "gc")
    evidence(watch, id, FLAT)


def long_task(watch: Stopwatch, turns: int) -> None:
    made = watch.made
    made.commit(CALC | {"notes.txt": "".join(f"Line {number} of the notes.\n" for number in range(100))})
    made.write({"config.toml": f'[models."{made.env["LONGREIN_MODEL"]}"]\ncontext_tokens = 16000\n'}, made.home)
    reads = (call("read", path="notes.txt", offset=1 + turn % 90, limit=5) for turn in range(turns))
    calls = itertools.chain(reads, DECIDED)

    def script(request: Request) -> Turn:
        return next(calls) if request.verbs else "A summary."

    made.model.script(script)
    decisions(watch, LINEAR, id := careful(watch, LINEAR))
    evidence(watch, id, LINEAR)


def large_output(watch: Stopwatch, megabytes: int) -> None:
    made = watch.made
    made.commit(CALC | {"text": b"".join(material.pieces(512))})
    made.model.script([shell(f"for _ in $(seq {megabytes}); do cat text; done"), FIX, DONE])
    evidence(watch, watch.run(LINEAR, "Fix add", "--check", CHECK), LINEAR)


def full_store(watch: Stopwatch, tasks: int) -> None:
    made = watch.made
    made.commit(CALC)
    with Client(made.repo, home=made.home) as client:
        client.store.db.now = lambda: time.time() - MONTH_S  # Before the periods that reviews sum up.
        crowds.fill(client, crashing.contract_for(made, checks=[CHECK]), tasks)
    made.model.script([FIX, DONE])
    watch.time(FLAT, "up")
    id = watch.run(FLAT, "Fix add", "--check", CHECK)
    errands(watch, FLAT)
    made.model.script(DECIDED)
    decisions(watch, FLAT, careful(watch, FLAT, " until it asks"))
    for command in ("ls --all", "guard", "gc", "down"):
        watch.time(FLAT, command)
    evidence(watch, id, FLAT)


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
    with served(made) as console:
        watch.pages(LINEAR, console, id, " while all wait")
    for command in ("show", "pause", "resume", "cancel"):
        watch.time(LINEAR, command, id, note=" while all wait")
    evidence(watch, ended, LINEAR)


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
    timed: set[str] = set()
    for scene, (size, of) in INPUTS.items():
        size = int(size * scale)
        small, large = laps(scene, size // 10), laps(scene, size)
        timed |= large.keys()
        for command, (taken, growth) in large.items():
            yield Row(f"{command}, {size:,} {of}", 1000 * taken, "ms", growth, "a tenth", 1000 * small[command][0])
    yield idle_cpu()
    missing = [name for name in left_out(timed) if name not in NOT_HERE]
    yield Row(f"Commands, API calls and pages that were not timed {missing or ''}", len(missing), "", 0)


if __name__ == "__main__":
    main(measure)
