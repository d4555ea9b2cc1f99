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
    with scratch(keep=True) as made:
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
        their_request = made.model.requests[0].size / 1000
        made.model.requests.clear()
        ours = memory_mb(made, count, call("shell", command="true"), finish("gave_up"), start_longrein)
        yield Row(f"Memory for each of {count} waiting sessions", ours, "MB", 1 / 4, "codex exec", theirs)
        yield Row(
            "First request of the default role",
            made.model.requests[0].size / 1000,
            "KB",
            1 / 2,
            "codex exec",
            their_request,
        )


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
    yield from workspaces(int(30_000 * scale))


if __name__ == "__main__":
    main(measure)
