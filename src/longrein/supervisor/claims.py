"""Claims: taken for a term, renewed while the work runs, and lapsing when the holder vanishes."""

from collections import Counter
from collections.abc import Container, Sequence

from longrein.core import events as e
from longrein.core.task import Task
from longrein.store import Store

# A few crashes in a row can be chance: a flat battery, a reboot, a person with `kill`. On a busy machine
# that kills at random every second or so, six in a row have come before a sound task could take its first step.
MAX_LAPSES_ALONE = 15


def claim(store: Store, id: str, holder: str, term_s: float) -> Task:
    return store.append(id, e.Claimed(holder), term_s=term_s)


def renew(store: Store, claimed: Task, term_s: float) -> Task:
    """A claim that is past its term can be renewed for as long as nobody has made it lapse. Otherwise, StaleClaim."""
    return store.append(claimed.id, epoch=claimed.epoch, term_s=term_s)


def expire(store: Store, alive: Container[str] = ()) -> list[Task]:
    """Queues again the tasks whose claims were not renewed in time, except those known to be `alive`."""

    def expired() -> list[Task]:
        return [task for task in store.select("expired", now=store.db.now()) if task.id not in alive]

    if not expired():
        return []
    with store.db.transaction():
        return lapse(store, expired(), "Its claim was not renewed in time.")


def lapse(store: Store, tasks: Sequence[Task], reason: str) -> list[Task]:
    """Takes tasks from holders that are gone. Only a task that its holder ran alone is blamed for that."""
    with store.db.transaction():
        held, lapsed = Counter(task.holder for task in store.select("claimed")), []
        for task in tasks:
            task = store.append(task.id, e.Lapsed(reason, alone=held[task.holder] == 1))
            if task.lapses_alone >= MAX_LAPSES_ALONE:
                summary = (
                    f"Its supervisor crashed {task.lapses_alone} times while it ran nothing else, and the task got "
                    "no further. It was ended so that other tasks can go on; supervisor.log, or the worker's log, may "
                    "say more."
                )
                task = store.append(task.id, e.Ended("error", summary, "environment"))
            lapsed.append(task)
    return lapsed


def wake_due(store: Store) -> None:
    """Queues the tasks whose time has come, and ends those that nobody answered."""
    if not store.select("due", now=store.db.now()):
        return
    with store.db.transaction():
        for due in store.select("due", now=store.db.now()):
            # Ending one task may have woken another.
            if (task := store.get(due.id)).wake_at is not None:
                store.append(task.id, _unanswered(task.request) if task.request else e.Moved("queued"))


def _unanswered(request: e.Asked) -> e.Ended:
    summary = f"Nobody answered in time. {request.reason}"
    return e.Ended("error", summary, "budget") if request.topic == "budget" else e.Ended("denied", summary)
