"""Words a notification, and sends it through apprise."""

import logging
from typing import Literal

from msgspec import Struct
lazy import apprise

from longrein.core.errors import Problem
from longrein.core.task import Spend, Task
from longrein.core.text import one_line

# A notification is read on a locked phone. The console has the rest.
MAX_TITLE, MAX_TEXT = 80, 300


class Notice(Struct, frozen=True):
    tone: Literal["info", "success", "warning", "failure"]
    title: str
    body: str


def of_task(task: Task, spend: Spend) -> Notice:
    """For a task that has ended, or has asked for a person."""
    title = one_line(task.title, MAX_TITLE)
    if not task.ended:
        reason = one_line(task.waiting_on or "", MAX_TEXT)
        return Notice("warning", f"Needs you: {title}", f"{reason}\nlongrein show {task.id}")
    facts = [
        *([f"cause: {task.cause}"] if task.cause else []),
        *(["verified" if task.verified else "not verified"] if task.state == "completed" else []),
        *filter(None, [task.url or task.branch]),
        *([] if spend.unpriced else [f"${spend.usd:.2f}"]),
    ]
    lines = (one_line(task.summary or "", MAX_TEXT), ", ".join(facts), f"longrein show {task.id}")
    outcome = str(task.outcome).replace("_", " ").capitalize()
    tone: Literal["success", "failure"] = "success" if task.state == "completed" else "failure"
    return Notice(tone, f"{outcome}: {title}", "\n".join(filter(None, lines)))


def of_alarm(text: str) -> Notice:
    return Notice("warning", "Longrein's guard raised an alarm", f"{one_line(text, MAX_TEXT)}\nlongrein guard")


def send(url: str, notice: Notice) -> bool:
    """Blocks until the service has answered, or has timed out."""
    # These libraries log the addresses that they call.
    for name in ("apprise", "urllib3"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    service = apprise.Apprise()
    if not service.add(url):
        raise Problem("apprise does not know this kind of address, or a part of it is missing")
    # Declared as text, so that a service that takes HTML or Markdown gets it escaped.
    return bool(service.notify(notice.body, notice.title, notice.tone, body_format="text"))
