"""Finds tasks by state and by words, at a cost that does not grow with what is stored."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from longrein.core.lifecycle import FINAL, State
from longrein.core.task import Task
from longrein.store import Store, ledger

DAY_S = 24 * 3600


class Day(NamedTuple):
    """What became of the tasks that people submitted and that ended in the last 24 hours."""

    completed: int
    failed: int
    # With what the unfinished tasks have spent so far.
    usd: float
    unpriced: bool


def ended(store: Store, words: str, states: Sequence[State], before: float | None, limit: int) -> list[Task]:
    """Those that people submitted before a time, newest first. No `states` means any final one."""
    three = {f"state_{number}": state for number, state in enumerate([*(states or FINAL)] * 3, 1)}
    return store.select("search_roots", before=before or math.inf, limit=limit, **three, **_patterns(words))


def unfinished(store: Store, words: str, states: Sequence[State], limit: int, *, beneath: bool = False) -> list[Task]:
    """In the order of the queue. With `beneath`, also the tasks that other tasks started."""
    values = {"limit": limit, "beneath": int(beneath), **_patterns(words)}
    return [task for state in states for task in store.select("search_open", state=state, **values)][:limit]


def counts(store: Store) -> dict[State, int]:
    """How many tasks, at any depth, are in each state that is not final."""
    return dict(store.db.run("open_counts"))


def last_day(store: Store) -> Day:
    since = store.db.now() - DAY_S
    rows = [*store.db.run("spend_of_ended", since=since), *store.db.run("spend_of_open")]
    tasks = {state: number for state, number, _, _ in rows}
    usd, unpriced = sum(row[2] or 0 for row in rows), any(row[3] for row in rows)
    return Day(tasks.get("completed", 0), tasks.get("failed", 0), usd, unpriced)


def newest_links(store: Store, task: Task, before: int | None, limit: int) -> list[ledger.Link]:
    """The last events before a number, oldest first."""
    end = min(before or task.seq + 1, task.seq + 1)
    start = max(0, end - 1 - limit)
    rows = store.db.run("events", task=task.id, after=start, limit=max(0, end - 1 - start))
    return [ledger.Link.stored(*row) for row in rows]


def progress(store: Store, root: str | None = None) -> object:
    """A value that changes whenever there is news: in one tree of tasks, or else in any."""
    if root:
        return store.db.run("tree_progress", root=root)
    return store.db.run("store_progress"), counts(store)


def _patterns(words: str) -> dict[str, str]:
    """Three patterns that must all match. Words after the third must come in their order."""
    escaped = [re.sub(r"([!%_])", r"!\1", word) for word in words.casefold().replace("\0", " ").split()]
    parts = (escaped[:1], escaped[1:2], escaped[2:])
    return {f"word_{number}": "%".join(["", *part, ""]) for number, part in enumerate(parts, 1)}
