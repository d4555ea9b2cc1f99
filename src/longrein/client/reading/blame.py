"""Says whose failure it was, because that decides what to change before trying again."""

from typing import Literal, NamedTuple

from longrein.core.task import Task
from longrein.store import Store

Party = Literal["model", "harness", "tool", "environment"]


class Blame(NamedTuple):
    party: Party
    why: str
    # The task where it began: this one, or one beneath it.
    task: str


_BY_ENDING: dict[str, tuple[Party, str]] = {
    "gave_up": ("model", "It gave up."),
    "no_outcome": ("model", "It stopped without a valid outcome."),
    "not_delivered": ("model", "Its claim did not match the files."),
    "check_failed": ("model", "It claimed to be done, and a check failed."),
    "stuck": ("model", "It made no progress."),
    "model": ("model", "The model or its provider did not answer usably."),
    "denied": ("harness", "The task lacked a grant that it needed."),
    "budget": ("harness", "The budget that it was given ran out."),
    "conflict": ("harness", "Tasks that ran side by side changed the same lines."),
    "child": ("harness", "A step of it did not complete."),
    "tool": ("tool", "A tool or a command that it relies on failed."),
    "environment": ("environment", "The box, the machine or a check could not run."),
}
_UNEXPECTED = "Longrein met an error"


def blame(store: Store, task: Task) -> Blame | None:
    if task.state != "failed":
        return None
    if task.cause == "child":
        failed = [child for child in store.select("children", id=task.id) if child.state == "failed"]
        if failed:
            return blame(store, max(failed, key=lambda child: child.updated))
    if task.cause == "environment" and (task.summary or "").startswith(_UNEXPECTED):
        return Blame("harness", "This is a fault in Longrein; supervisor.log has the details.", task.id)
    if task.cause == "not_delivered" and store.db.run("began_delivering", task=task.id):
        return Blame("environment", "The work passed, and its destination did not take it.", task.id)
    return Blame(*_BY_ENDING[task.cause or str(task.outcome)], task.id)
