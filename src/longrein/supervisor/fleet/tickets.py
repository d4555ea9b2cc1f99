"""A claim on its way to a worker. Admission makes it for a pool, and the first worker to get its ticket takes it."""

from itertools import islice
from typing import NamedTuple

from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.lifecycle import CLAIMED
from longrein.core.task import Task
from longrein.store import Store, queue
from longrein.store.store import new_id
from longrein.supervisor import admission, claims

# Sending a ticket twice does no harm. So one that nobody has taken is sent again, whatever became of it.
RESEND_S = 5


class Ticket(NamedTuple):
    """All that travels through Temporal."""

    task: str
    epoch: int


def open_pool(store: Store, pool: str) -> str:
    """The name of the pool's task queue."""
    with store.db.transaction():
        store.db.run("open_pool", name=pool, queue=f"longrein-{pool}-{new_id()}")
        return str(dict(store.db.run("pools"))[pool])


def issue(store: Store, config: Config, pool: str, room: int) -> None:
    """Admits tasks until `room` tickets are out. So a pool takes no more of the fleet's slots than it can use."""

    def wanted() -> int:
        return max(0, room - len(store.db.run("tickets", pool=pool)))

    # Most turns have nothing to admit, and need not stop every writer to find that out.
    lanes = [turn.lane for turn in queue.heads(store.db) if turn.lane.pool == pool] if room else []
    if not lanes or not wanted() or all(map(admission.Load(store, config).obstacle, lanes)):
        return
    with store.db.transaction():
        for task in islice(admission.admit(store, config, f"the pool {pool}", pool), wanted()):
            store.db.run("issue_ticket", task=task.id, epoch=task.epoch, pool=pool)


def to_send(store: Store, config: Config, pool: str) -> list[Ticket]:
    """The tickets that are due, with their claims renewed. A task that was asked to stop meanwhile is stopped."""
    found, now = [], store.db.now()
    for ticket in (Ticket(id, epoch) for id, epoch, due in store.db.run("tickets", pool=pool) if due <= now):
        with store.db.transaction(ticket.task):
            if not store.db.run("postpone_ticket", **ticket._asdict(), due=now + RESEND_S):
                continue
            if (task := _claimed(store, ticket)) and not task.stop:
                claims.renew(store, task, config.claim_term_s)
                found.append(ticket)
                continue
            store.db.run("take_ticket", **ticket._asdict())
            if task and task.stop:
                store.append(task.id, task.stop.fulfilled())
    return found


def take(store: Store, config: Config, ticket: Ticket, holder: str) -> Task | None:
    """The task, now held by this worker. None for a ticket that was taken before, or whose claim has lapsed."""
    with store.db.transaction(ticket.task):
        if store.db.run("take_ticket", **ticket._asdict()) and _claimed(store, ticket):
            return claims.renew(store, store.append(ticket.task, e.Placed(holder)), config.claim_term_s)
    return None


def lapse(store: Store, ticket: Ticket) -> None:
    """Queues the task again, if the worker that took this ticket still has the claim."""
    with store.db.transaction():
        if task := _claimed(store, ticket):
            claims.lapse(store, [task], f"Temporal lost touch with {task.holder}.")


def _claimed(store: Store, ticket: Ticket) -> Task | None:
    found = store.select("task", id=ticket.task)
    return next((task for task in found if task.epoch == ticket.epoch and task.state in CLAIMED), None)
