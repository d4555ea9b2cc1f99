"""What a session weighs: its memory, its workspace and its first request."""

import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from benchmarks import material, peers
from benchmarks.harness import Row, main, scratch, seconds
from longrein.client import Client
from longrein.environment.workspace import Workspace
from longrein.testing import Call, Request, Scratch, call, finish
from longrein.trees.objects import Objects


def memory_mb(made: Scratch, count: int, first: Call, end: Call | str, start: Callable[[], list[int]]) -> float:
    """PSS for each session, once all have run a command and are waiting on the model. It counts every process."""
    waiting, measured = [], threading.Event()

    def wait(request: Request) -> Call | str:
        waiting.append(request)
        measured.wait()
        return end

    made.model.script([first, wait])
    roots = [psutil.Process(pid) for pid in start()]
    made.until(lambda: len(waiting) == count, timeout_s=600)
    total = 0
    for process in {*roots, *(child for root in roots for child in root.children(recursive=True))}:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    measured.set()
    return total / count / 1e6


def sessions(count: int) -> Iterator[Row]:
    with scratch() as made:
        made.commit({"notes.txt": ""})
        made.write({"config.toml": f"slots = {count}\n"}, under=made.home)
        others = []

        def start_codex() -> list[int]:
            others.extend(peers.codex(made, f"codex{number}") for number in range(count))
            return [process.pid for process in others]

        def start_longrein() -> list[int]:
            for _ in range(count):
                made.json("run", "Do the task", "--no-check", "-d", exit=0)
            supervisor = psutil.Process(int((made.home / "state/supervisor.pid").read_text()))
            return [
                process.pid
                for process in (supervisor, *supervisor.parents())
                if "longrein.supervisor" in process.cmdline()
            ]

        theirs = memory_mb(made, count, peers.codex_shell("true"), "Done.", start_codex)
        for process in others:
            process.wait()
        ours = memory_mb(made, count, call("shell", command="true"), finish("gave_up"), start_longrein)
        yield Row(f"Memory for each of {count} waiting sessions", ours, "MB", 1 / 4, "codex exec", theirs)


def first_request() -> Row:
    def kilobytes(start: Callable[[Scratch], object]) -> float:
        with scratch(keep=True) as made:
            made.commit({"notes.txt": ""})
            made.model.script(["Done."] * 9)
            start(made)
            # Some first ask for a title, with no tools.
            return next(request.size for request in made.model.requests if request.verbs) / 1000

    ours = kilobytes(lambda made: made.cli("run", "Do the task", "--no-check"))
    theirs = {"codex exec": kilobytes(lambda made: peers.codex(made).wait()), "opencode": kilobytes(peers.opencode)}
    return Row("First request of the default role", ours, "KB", 1 / 2, *min(theirs.items(), key=lambda peer: peer[1]))


def workspaces(files: int) -> Iterator[Row]:
    with scratch() as made, Client(made.repo, home=made.home) as client:
        material.large_repository(made, files)
        contract = client.preview("Do the task", model="ollama/none")
        objects, opened = Objects.of(client.places.project(contract.snapshot.root)), []

        def another() -> None:
            parts = (client.places.made("boxes"), objects, contract.snapshot, contract.base, contract.scope)
            opened.append(Workspace(*parts, overlays=True, whole=False))

        another()
        worktree = made.home.parent / "worktree"
        ours, theirs = seconds(another, 5), seconds(lambda: made.git("worktree", "add", "--quiet", str(worktree)))
        name = f"A further workspace on {files:,} files"
        yield Row(f"{name}: time", 1000 * ours, "ms", 1 / 20, "git worktree add", 1000 * theirs)
        ours, theirs = (
            int(subprocess.check_output(["du", "-sk", path]).split()[0]) for path in (opened[-1].folder, worktree)
        )
        yield Row(f"{name}: disk", ours, "KB", 1 / 20, "git worktree add", theirs)
        for workspace in opened:
            workspace.close()


def measure(scale: float = 1.0) -> Iterator[Row]:
    yield from sessions(int(100 * scale))
    yield first_request()
    yield from workspaces(int(30_000 * scale))


if __name__ == "__main__":
    main(measure)
