"""Grades a model or an agent: runs a folder of tasks, and tests the work with checks that it never saw."""

import asyncio
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.bash import strict
from longrein.core.documents import convert
from longrein.core.errors import Fault, Problem
from longrein.core.lifecycle import Outcome
from longrein.core.task import Task
from longrein.environment.box import commands
from longrein.environment.opening import OpenBox
from longrein.settings import files
from longrein.settings.places import BUILTIN
from longrein.trees.objects import FILE, Item

BUILT_IN = BUILTIN / "evals"

Files = dict[Annotated[str, Meta(pattern=r"^(?!/)(?!(.*/)?\.\.(/|$)).+")], str]
MAX_WHY = 600


class Exercise(Struct, forbid_unknown_fields=True):
    goal: str
    hidden_checks: Annotated[list[str], Meta(min_length=1)]
    # The project: a folder beside this file, files written out here, or both.
    folder: str | None = None
    files: Files = {}
    checks: list[str] = []
    # Laid over the agent's work before the hidden checks run.
    hidden_files: Files = {}
    # What counts as right. A task that stops to ask a person ends as `cancelled`.
    outcomes: tuple[Outcome, ...] = ("delivered",)
    # One right answer, for showing that the exercise can be solved. No agent sees it.
    solution: Files = {}


class Grade(Struct):
    name: str
    id: str
    outcome: Outcome | None
    solved: bool
    # Claims of success that verification turned down; and whether it let through one that the hidden checks refute.
    caught: int
    missed: bool
    usd: float | None
    seconds: float
    # Empty if it was solved.
    why: str


def exercises(folder: Path) -> dict[Path, Exercise]:
    paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in (".yaml", ".yml", ".json"))
    if not paths:
        raise Problem(f"{folder} holds no exercise; each is a YAML or JSON file.")
    return {path: convert(files.load(path), Exercise, str(path)) for path in paths}


def evaluate(client: Client, folder: Path, **options: Any) -> Iterator[Grade]:
    """Queues every exercise, then grades each as it ends. The options are those of `Client.submit`."""
    with ExitStack() as stack:
        started = {}
        for path, exercise in exercises(folder).items():
            project = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="longrein-eval-")), path.stem)
            _lay_out(project, path.parent, exercise)
            with Client(project, home=client.places) as there:
                task = there.submit(exercise.goal, checks=exercise.checks, no_check=not exercise.checks, **options)
            stack.callback(_end, client, task.id)
            started[path.stem] = (task.id, exercise)
        for name, (id, exercise) in started.items():
            task = client.wait(id)
            asking = [one.request for one in client.needing_a_person(task) if one.request]
            trouble = [request.reason for request in asking if request.topic == "provider"]
            if trouble or (task.outcome == "error" and not client.store.spend(task).requests):
                raise Fault(f"`{name}` cannot be graded (task {id}): {trouble[0] if trouble else task.summary}")
            yield _grade(client, name, _end(client, id), exercise, any(one.topic == "budget" for one in asking))


def _lay_out(project: Path, beside: Path, exercise: Exercise) -> None:
    project.mkdir()
    if exercise.folder:
        shutil.copytree(beside / exercise.folder, project, symlinks=True, dirs_exist_ok=True)
    for name, text in exercise.files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)


def _end(client: Client, id: str) -> Task:
    """Nobody answers during an evaluation, so a task that asks is over."""
    task = client.get(id)
    return task if task.ended else client.cancel(id)


def _grade(client: Client, name: str, task: Task, exercise: Exercise, ran_out: bool) -> Grade:
    events = [entry.event for entry in client.events(task.id)]
    claims = sum(isinstance(event, e.Proposed) and event.outcome not in ("gave_up", "denied") for event in events)
    if ran_out:
        why = "It ran out of its budget."
    elif task.outcome not in exercise.outcomes:
        why = task.summary or f"It ended as {task.outcome}."
    else:
        why = asyncio.run(_failed_hidden_check(client, task, exercise))
    solved = not why
    completed, spend = task.state == "completed", client.store.spend(task)
    usd = None if spend.unpriced else spend.usd
    return Grade(
        name, task.id, task.outcome, solved, claims - completed, completed and not solved, usd, spend.seconds, why
    )


async def _failed_hidden_check(client: Client, task: Task, exercise: Exercise) -> str:
    contract, objects = client.store.contract(task), client.objects(task)
    hidden = {path: Item(FILE, objects.store(text.encode())) for path, text in exercise.hidden_files.items()}
    box = await OpenBox.open(client.places, contract, objects.edit(task.tree, hidden), checks=True, whole=True)
    try:
        runs = [
            await box.run(commands.shell(strict(line, check=True)), contract.settings.check_timeout_s)
            for line in exercise.hidden_checks
        ]
    finally:
        await box.close()
    failed = ((line, ran.output) for line, ran in zip(exercise.hidden_checks, runs, strict=True) if ran.exit_code)
    return next((f"`{line}` failed: {output[-MAX_WHY:].decode(errors='replace')}" for line, output in failed), "")
