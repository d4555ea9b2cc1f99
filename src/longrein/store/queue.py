"""The queue as the store keeps it: lanes, each tree's turn in them, holds on providers, and what each day has cost."""

from functools import lru_cache
from typing import NamedTuple

import msgspec

from longrein.core.contract import Contract
from longrein.core.lifecycle import CLAIMED, State
from longrein.core.role import DEFAULT_POOL
from longrein.core.task import Task
from longrein.settings import keys
from longrein.store.database import Database

DAY_S = 24 * 3600


class Lane(NamedTuple):
    """All that admission knows of a task. Whatever holds back one task of a lane holds back the rest."""

    role: str
    provider: str = ""
    # The addresses of its models, the one in use first.
    addresses: tuple[str, ...] = ()
    pool: str = DEFAULT_POOL

    @classmethod
    def of(cls, contract: Contract, using: str | None = None) -> Lane:
        role = contract.role
        models = contract.fallbacks if role.models or role.needs_default_model else []
        models = sorted(models, key=lambda model: model.name != using)
        addresses = tuple(dict.fromkeys(map(keys.address, models)))
        return cls(role.name, models[0].provider if models else "", addresses, role.pool)

    @staticmethod
    @lru_cache
    def read(text: str) -> Lane:
        return msgspec.json.decode(text, type=Lane)

    @property
    def text(self) -> str:
        return msgspec.json.encode(self).decode()


class Turn(NamedTuple):
    lane: Lane
    priority: int
    since: float
    task: str


class Hold(NamedTuple):
    until: float = 0.0
    failures: int = 0
    reason: str = ""


def moved(db: Database, task: Task, was: State | None) -> None:
    """Keeps the queue true to a change of state. A tree goes to the back whenever it takes a slot or gives one up."""
    if (was in CLAIMED) != (task.state in CLAIMED):
        db.run("end_turn", id=task.id, root=task.root, now=db.now())
        if was in CLAIMED:
            db.run("release_all", task=task.id)
    if task.state == "queued":
        db.run("join_queue", id=task.id)
    elif was == "queued":
        db.run("leave_queue", root=task.root)


def heads(db: Database) -> list[Turn]:
    """Whose turn it is in each lane. This costs a few steps of an index for a lane, however long the lane is."""
    found, lane, last = [], "", None
    while lane != last and (rows := db.run("head_of_next_lane", after=lane)):
        lane, priority, since, task, last = rows[0]
        found.append(Turn(Lane.read(lane), priority, since, task))
    return found


def holds(db: Database) -> dict[str, Hold]:
    """By address. One that has run out stays until a request succeeds, so that the next is longer."""
    return {address: Hold(*hold) for address, *hold in db.run("holds")}


def spend(db: Database, usd: float) -> None:
    db.run("spend_on_day", day=int(db.now() // DAY_S), usd=usd)


def spent_today(db: Database) -> float:
    """Since midnight UTC, which is the same moment on every machine."""
    return float(sum(usd for (usd,) in db.run("spent_on_day", day=int(db.now() // DAY_S))))
