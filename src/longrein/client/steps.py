"""Saves the steps that a browser task took, and runs saved ones with no model."""

from pathlib import Path
from typing import Any

import msgspec

from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.core.steps import Saved
from longrein.core.task import Task
from longrein.settings import files


def of_task(client: Client, id: str) -> Saved:
    """The steps that worked. Those that a lost window took with it, after its last change, are left out."""
    task = client.get(id)
    started: dict[str, dict[str, Any]] = {}
    steps: list[dict[str, Any]] = []
    lasting = 0
    for entry in client.events(task.id):
        match event := entry.event:
            case e.CallStarted(verb="browser.send"):
                steps += filter(None, [started.pop(event.call.rpartition(".")[0], None)])
                lasting = len(steps)
            case e.CallStarted() if event.verb.startswith("browser."):
                started[event.call] = {"do": event.verb.removeprefix("browser."), **event.arguments}
            case e.CallEnded(status="ok") if event.call in started:
                steps.append(started.pop(event.call))
            case e.CallEnded(verb="steps", status="interrupted"):
                del steps[lasting:]
    if task.state != "completed" or not steps:
        raise Problem(f"Task {task.id} has no steps to save: only a browser task that completed has.")
    saved = {"goal": client.store.contract(task).goal, "steps": steps, "outcome": task.outcome}
    return convert(saved, Saved, f"The steps of task {task.id}")


def submit(client: Client, path: Path, **options: Any) -> Task:
    saved = convert(files.load(path), Saved, str(path))
    key = options.pop("key", None)
    contract = client.preview(saved.goal, **options, input=msgspec.to_builtins(saved))
    if contract.role.runner != "browser":
        raise Problem(f"The role `{contract.role.name}` cannot run steps: its runner is not `browser`.")
    return client.queue(msgspec.structs.replace(contract, models={}, default_model=None), key=key)
