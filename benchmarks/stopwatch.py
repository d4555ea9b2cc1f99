"""Times commands, API calls and pages as users reach them, and knows which it has left out."""

import json
import subprocess
import time
from functools import partial

import click

from benchmarks.harness import seconds
from longrein.cli import longrein
from longrein.console import api, pages
from longrein.testing import Scratch
from tests.served import Console

# The most that ten times the input may multiply the time by: if the job need not read it all, and if it must.
FLAT, LINEAR = 2, 15
ROUTES = [(method, path) for method, path, _ in api.ROUTES] + [("GET", path) for path in pages.PAGES]
IMAGE, EXPORT = "/tasks/{id}/images/{sha256}", "/tasks/{id}/export"


class Stopwatch:
    def __init__(self, made: Scratch) -> None:
        self.made = made
        # By command or request: its seconds, and how much they may grow.
        self.laps: dict[str, tuple[float, float]] = {}

    def time(self, growth: float, command: str, *more: str, exit: int = 0, note: str = "", input: str = "") -> str:
        """What the command prints. The arguments in `more` differ from run to run, or are beside the point."""
        made, began = self.made, time.perf_counter()
        done = subprocess.run(
            made.argv(*command.split(), *more), cwd=made.repo, env=made.env, input=input.encode(), capture_output=True
        )
        self.laps[f"`{command}`{note}"] = time.perf_counter() - began, growth
        assert done.returncode == exit, f"{command} exited with {done.returncode}: {done.stdout[-999:] + done.stderr}"
        return done.stdout.decode()

    def run(self, growth: float, *options: str, exit: int = 0, note: str = "") -> str:
        return json.loads(self.time(growth, "run", "--json", *options, exit=exit, note=note))["id"]

    def get(self, growth: float, console: Console, path: str, note: str = "", **parts: object) -> None:
        """The first request for a page compiles its templates, and is not timed."""
        get = partial(console.get, path.format(**parts))
        assert get().status == 200, path
        self.laps[f"`GET {path}`{note}"] = seconds(get, 1 if path == EXPORT else 5), growth

    def pages(self, growth: float, console: Console, id: str, note: str = "") -> None:
        for method, path in ROUTES:
            if method == "GET" and path != IMAGE:
                self.get(growth, console, path, note, id=id, seq=1)

    def post(self, growth: float, console: Console, action: str, id: str = "", **body: object) -> str:
        """The id of the task that comes back. With no action, this submits one."""
        path, began = f"/api/tasks/{{id}}/{action}" if action else "/api/tasks", time.perf_counter()
        answer = console.post(path.format(id=id), body)
        self.laps[f"`POST {path}`"] = time.perf_counter() - began, growth
        assert answer.status == 200, f"{path}: {answer.text}"
        return answer.json.get("id", id)


def left_out(laps: set[str]) -> list[str]:
    timed = {lap.split("`")[1].split(" --")[0] for lap in laps}
    return sorted({*_commands(longrein), *(f"{method} {path}" for method, path in ROUTES)} - timed)


def _commands(group: click.Group) -> list[str]:
    context, names = click.Context(group), []
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            names += [f"{name} {inner}" for inner in _commands(command)] + [name] * command.invoke_without_command
        else:
            names.append(name)
    return names
