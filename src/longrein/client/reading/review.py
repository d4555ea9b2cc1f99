"""Looks back over a period: what came of the tasks, what it cost, and what stood in their way."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path

from msgspec import Struct

from longrein.client import Client
from longrein.core import events as e
from longrein.core.errors import Fault, Problem
from longrein.core.scope import ALWAYS_PROTECTED, matcher
from longrein.core.task import Task
from longrein.outbound import merges
from longrein.store import Store, ledger
from longrein.trees.git import Git

UNITS_S = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
MAX_PERIOD_S = 3660 * 86400
MAX_REFUSALS = 10


class Tally(Struct):
    """Of the tasks of one role, or of those that ended on one day."""

    name: str
    outcomes: dict[str, int] = {}
    usd: float = 0.0

    @property
    def tasks(self) -> int:
        return sum(self.outcomes.values())


class Waits(Struct):
    requests: int
    unanswered: int
    seconds: float
    median_seconds: float


class Refusal(Struct):
    role: str
    what: str
    why: str
    times: int
    tasks: int
    # None where a person refused, or where no role could allow it.
    change: str | None


class Review(Struct):
    since: float
    until: float
    # Null for a review of every project.
    project: str | None
    tasks: int
    usd: float
    # Tasks whose model has no known price, and so are missing from `usd`.
    unpriced: int
    delivered: int
    merged: int
    # Delivered to a folder that is gone or is no repository, so that nobody can tell.
    merge_unknown: int
    usd_per_merged: float | None
    false_claims: int
    waits: Waits
    roles: list[Tally]
    days: list[Tally]
    refusals: list[Refusal]


def seconds_of(period: str) -> float:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) *([mhdw])", period.strip().lower())
    if not found or not 0 < (seconds := float(found[1]) * UNITS_S[found[2]]) <= MAX_PERIOD_S:
        raise Problem(f"`{period}` is not a period of up to ten years; write one such as 90m, 12h, 7d or 4w.")
    return seconds


def review(client: Client, period: str = "7d", *, everywhere: bool = False) -> Review:
    """Of the tasks, at any depth, that ended in the period; and of the requests and refusals in it."""
    store, project = client.store, None if everywhere else str(client.location.root)
    now = store.db.now()
    since = now - seconds_of(period)
    tasks = [task for task in store.select("ended_since", since=since) if project in (None, task.project)]
    delivered = [task for task in tasks if task.outcome == "delivered" and not task.parent]
    delivered = [task for task in delivered if task.files or task.purged]  # A change in a browser is never merged.
    merged, unknown = _merged(client, delivered)
    usd, unpriced = sum(task.spend.usd for task in tasks), sum(task.spend.unpriced for task in tasks)
    first = date.fromtimestamp(since)
    days = (str(first + timedelta(number)) for number in range((date.fromtimestamp(now) - first).days + 1))
    by_day = _tallies(((str(date.fromtimestamp(task.updated)), task) for task in tasks), days)
    return Review(
        since=since,
        until=now,
        project=project,
        tasks=len(tasks),
        usd=usd,
        unpriced=unpriced,
        delivered=len(delivered),
        merged=merged,
        merge_unknown=unknown,
        usd_per_merged=usd / merged if merged and (usd or not unpriced) else None,
        false_claims=_false_claims(store, since, project),
        waits=_waits(store, since, now, project),
        roles=sorted(_tallies((task.role, task) for task in tasks), key=lambda role: (-role.tasks, role.name)),
        days=by_day,
        refusals=_refusals(store, since, project),
    )


def _tallies(named: Iterable[tuple[str, Task]], names: Iterable[str] = ()) -> list[Tally]:
    found = {name: Tally(name) for name in names}
    for name, task in named:
        tally = found.get(name) or found.setdefault(name, Tally(name))
        tally.outcomes[str(task.outcome)] = tally.outcomes.get(str(task.outcome), 0) + 1
        tally.usd += task.spend.usd
    return list(found.values())


def _merged(client: Client, delivered: list[Task]) -> tuple[int, int]:
    by_project: dict[str, list[Task]] = defaultdict(list)
    for task in delivered:
        by_project[task.project].append(task)
    merged, unknown = 0, len(delivered)
    for project, tasks in by_project.items():
        if Path(project, ".git").exists():
            with suppress(Fault):
                merged += len(merges.merged(Git(project), client.objects(tasks[0]), tasks))
                unknown -= len(tasks)
    return merged, unknown


def _false_claims(store: Store, since: float, project: str | None) -> int:
    """Each claim that verification sent back, and the last one of a task that ran out of chances."""
    rows = store.db.run("notable_since", kind="returned", since=since)
    returned = Counter(id for _, where, id, *_ in rows if project in (None, where))
    failed = [id for id in returned if store.get(id).cause in ("check_failed", "not_delivered", "no_outcome")]
    unreturned = [id for id in failed if store.db.run("last_verdict", task=id)[0][0] == "proposed"]
    return returned.total() + sum(not store.db.run("began_delivering", task=id) for id in unreturned)


def _waits(store: Store, since: float, now: float, project: str | None) -> Waits:
    spans = [(at, end) for where, at, end in store.db.run("waits_since", since=since) if project in (None, where)]
    older = (task for task in store.in_state("waiting_for_approval") if task.updated < since)
    spans += [(since, None) for task in older if project in (None, task.project)]
    seconds = [(end or now) - at for at, end in spans]
    return Waits(len(spans), sum(not end for _, end in spans), sum(seconds), statistics.median(seconds or [0.0]))


def _refusals(store: Store, since: float, project: str | None) -> list[Refusal]:
    found: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for role, where, id, seq, at, body in store.db.run("notable_since", kind="refused", since=since):
        refused = ledger.Link.stored(seq, at, "refused", body).entry().event
        # A purge erases what was refused.
        if project in (None, where) and isinstance(refused, e.Refused):
            found[role, refused.what, refused.why].append(id)
    frequent = sorted(found.items(), key=lambda item: (-len(item[1]), item[0]))[:MAX_REFUSALS]
    return [
        Refusal(role, what, why, len(ids), len(set(ids)), _change(store, ids[-1], what, why))
        for (role, what, why), ids in frequent
    ]


def _change(store: Store, id: str, what: str, why: str) -> str | None:
    """The narrowest change to the role that would have allowed what was refused."""
    role = store.contract(store.get(id)).role
    action, _, target = what.partition(" ")
    path = "/" + re.sub(r"([*?[\\])", r"\\\1", target)
    if "no such verb" in why:
        return f"add `{target}` to `verbs`"
    if why == "it is not on the task's list":
        return f"add `{target.removeprefix('to ')}` to `hosts`"
    if why == "this role is read-only" or (why == "it is read-only" and not role.write):
        return f"add {f'`{path}`' if action == 'write' else 'the path'} to `write`, and `delivered` to `outcomes`"
    if "outside the write scope" in why:
        return f"add `{path}` to `write`"
    if why == "it is protected" and not matcher(ALWAYS_PROTECTED)(target):
        return "none: leave it out of `--protect`"
    if why == "it is hidden from this task":
        if globs := [glob for glob in role.hide if matcher((glob,), any_case=True)(target)]:
            return f"take `{globs[0]}` out of `hide`"
        return f"add `{path}` to `{'reveal' if matcher(role.read)(target) else 'read'}`"
    return None
