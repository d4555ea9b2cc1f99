"""Follows a task live, then reports on it. Leaving stops only the following."""

import sys
import time
from typing import NoReturn

import click

from longrein.cli.output import Styled, field, say, say_json, width
from longrein.cli.screens import show_line, show_task, spent
from longrein.client import Client
from longrein.client.reading import graph
from longrein.client.reading.report import exit_code
from longrein.client.reading.timeline import describe
from longrein.core import events as e
from longrein.core import reach
from longrein.core.task import Task
from longrein.core.text import duration, one_line

EXIT_INTERRUPTED = 130
MAX_LIVE_TASKS = 10
SHOWN = (
    e.CallStarted,
    e.Checkpoint,
    e.Refused,
    e.Proposed,
    e.Checked,
    e.ReadBack,
    e.Returned,
    e.Delivered,
    e.Waiting,
    e.Spawned,
    e.NodeEnded,
    e.Decided,
)


class LiveView:
    """Prints what happens as lines. On a terminal, the last are redrawn, and show what is happening now."""

    def __init__(self, client: Client, after: int) -> None:
        self._client, self._seen, self._doing = client, after, ""
        self._tree_lines = 0

    def update(self, task: Task) -> None:
        self.clear()
        for entry in self._client.store.entries(task.id, self._seen):
            self._seen, event = entry.seq, entry.event
            if isinstance(event, e.CallStarted | e.CallEnded):
                self._doing = describe(event).text if isinstance(event, e.CallStarted) else ""
            for_children = isinstance(event, e.Waiting) and not event.until
            if isinstance(event, SHOWN) and getattr(event, "verb", "") != "finish" and not for_children:
                show_line(describe(event))
        if sys.stdout.isatty():
            beneath = graph.under_way(self._client.store, task, MAX_LIVE_TASKS)
            for member in beneath:
                indent = "  " * min(member.depth - task.depth, MAX_LIVE_TASKS)
                say(indent, one_line(f"{member.name} · {member.role} · {member.state}", width() - len(indent) - 1))
            self._tree_lines = len(beneath)
            spend = self._client.store.spend(task)
            doing = self._doing or self._client.waiting_on(task) or ""
            status = f"{task.state} · {spent(spend)} · {duration(time.time() - task.created)} · {doing}"
            click.secho(one_line(status.rstrip(" ·"), width() - 1), dim=True, nl=False)

    def clear(self) -> None:
        if sys.stdout.isatty():
            click.echo("\r" + "\x1b[A" * self._tree_lines + "\x1b[J", nl=False)
            self._tree_lines = 0


def follow(client: Client, task: Task, as_json: bool, after: int = 0) -> NoReturn:
    view = None if as_json else LiveView(client, after)
    try:
        for task in client.follow(task.id):  # noqa: B020
            if view:
                view.update(task)
    except KeyboardInterrupt:
        say(
            f"\nThe task goes on. `longrein wait {task.id}` follows it, and `longrein cancel {task.id}` ends it.",
            err=True,
        )
        sys.exit(EXIT_INTERRUPTED)
    if view:
        view.clear()
        say()
    show_task(client, task, as_json)
    sys.exit(exit_code(task))


def hand_over(client: Client, task: Task, detach: bool, as_json: bool) -> None:
    """Says what was just queued, and follows it unless told to `detach`."""
    if not as_json:
        listed = reach.of_contract(client.store.contract(task))
        say(Styled(task.id, bold=True), f"  {task.role}  ", "".join(listed.get("model", [])[:1]))
        field("limits", ", ".join(listed["limits"]))
        otherwise = "the citations" if "documents in" in listed else "none, so the result will not be verified"
        field("checks", "; ".join(listed["checks"]) or otherwise)
    if not detach:
        follow(client, task, as_json)
    if as_json:
        say_json(client.report(task))
    else:
        field("next", Styled(f"longrein wait {task.id}", bold=True))
