"""Makes a task of each issue with a label, once, and tells the issue how its task ended, once."""

from typing import Any, Literal, NamedTuple

from longrein.client.client import Client
from longrein.client.submitting import forge
from longrein.core.contract import Destination
from longrein.core.task import Task
from longrein.environment import locks
from longrein.outbound.github import GitHub, Rejected, quoted

# Each task has a budget of its own, so a label put on a whole backlog must not start it all at once.
DEFAULT_LIMIT = 3
MAX_SUMMARY = 10_000
DELETED = (404, 410)


class Done(NamedTuple):
    issue: int
    task: str
    what: Literal["started", "reported", "not reported"]
    why: str = ""


class Intake:
    def __init__(self, client: Client, remote: str = "origin") -> None:
        self._client, self._db, self._remote = client, client.store.db, remote
        self._to: Destination = forge.destination(client.config, client.location, remote, None, github=True)
        self._github: GitHub = forge.connect(client.config, self._to)
        self._repository = self._to.repository.lower()

    def unreported(self) -> list[tuple[int, Task]]:
        rows = self._db.run("unreported_issues", repository=self._repository)
        return [(number, task) for number, id in rows for task in self._client.store.select("task", id=id)]

    def start(self, label: str, limit: int = DEFAULT_LIMIT, **options: Any) -> list[Done]:
        """Starts tasks until `limit` are unfinished. The options are those of `Client.submit`."""
        started = []
        with locks.held(self._client.places.made("intake")):
            taken = {number for (number,) in self._db.run("taken_issues", repository=self._repository)}
            room = max(0, limit - sum(not task.ended for _, task in self.unreported()))
            for issue in [issue for issue in self._github.labelled(label) if issue.number not in taken][:room]:
                task = self._client.submit("", issue=str(issue.number), remote=self._remote, **options)
                with self._db.transaction():
                    self._db.run("take_issue", repository=self._repository, number=issue.number, task=task.id)
                started.append(Done(issue.number, task.id, "started"))
        return started

    def report(self) -> list[Done]:
        reported = []
        with locks.held(self._client.places.made("intake")):
            for number, task in self.unreported():
                if not task.ended:
                    continue
                try:
                    self._github.comment_once(number, outcome(task), f"longrein {task.id}")
                    reported.append(Done(number, task.id, "reported"))
                except Rejected as rejected:
                    if rejected.status not in DELETED:  # It may be locked. The next intake tries again.
                        reported.append(Done(number, task.id, "not reported", str(rejected)))
                        continue
                with self._db.transaction():
                    self._db.run("issue_reported", repository=self._repository, number=number)
        return reported


def outcome(task: Task) -> str:
    """The issue may be public, and an error's own words describe this machine, so only its cause is given."""
    parts = [f"Longrein's task `{task.id}` ended as **{task.outcome}**{f' ({task.cause})' if task.cause else ''}."]
    if task.url and task.url.startswith("http"):
        parts.append(f"The change: {task.url}")
    if task.state == "completed":
        parts.append("Longrein ran the checks, and they pass." if task.verified else "It was not verified.")
    if task.summary and task.outcome not in ("error", "cancelled", "denied"):
        parts.append(f"The agent says:\n{quoted(task.summary[:MAX_SUMMARY])}")
    return "\n\n".join(parts)
