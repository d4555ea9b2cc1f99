"""Each pool's work, from the store, and its workers, from Temporal."""

import asyncio
from collections import Counter

import msgspec
from msgspec import Struct

from longrein.core.errors import Fault
from longrein.core.schedule import Schedule
from longrein.core.text import counted
from longrein.store import Store
from longrein.store.queue import Lane
from longrein.supervisor.guard import Alarm
lazy from longrein.supervisor.fleet.temporal import Temporal

# A worker asks Temporal for work at least once a minute.
PRESENT_S = 90
OVERDUE_S = 60


class Worker(Struct, frozen=True):
    name: str
    sessions: int
    # When it last asked for work.
    seen: float


class Pool(Struct, frozen=True):
    name: str
    queued: int
    running: int
    workers: list[Worker]


class Fleet(Struct, frozen=True):
    pools: list[Pool]
    # Why no workers are listed, if Temporal could not be asked.
    trouble: str | None = None
    # The folders of schedules that no worker has fired in time.
    overdue: tuple[str, ...] = ()

    def alarms(self) -> list[Alarm]:
        if self.trouble:
            return [Alarm("temporal", self.trouble)]
        late = [Alarm("schedule", f"A schedule is overdue: no worker has its folder, {at}.") for at in self.overdue]
        return late + [
            Alarm("pool", f"The pool {pool.name} has {counted(work, 'task')} and no worker; start `{_command(pool)}`.")
            for pool in self.pools
            if (work := pool.queued + pool.running) and not pool.workers
        ]


def survey(store: Store, address: str) -> Fleet:
    queues, trouble = dict(store.db.run("pools")), None
    queued, running = _by_pool(store, "queued_lanes"), _by_pool(store, "busy_lanes")
    sessions = Counter(task.holder for task in store.select("claimed"))
    try:
        pollers = asyncio.run(_pollers(address, queues))
    except Fault as fault:
        pollers, trouble = {}, str(fault)
    pools = []
    for name in sorted({*queues, *queued, *running}):
        present = (each for each in pollers.get(name, {}).items() if each[1] > store.db.now() - PRESENT_S)
        workers = [Worker(worker, sessions[worker], seen) for worker, seen in sorted(present)]
        pools.append(Pool(name, queued[name], running[name], workers))
    overdue = store.db.run("due_schedules", now=store.db.now() - OVERDUE_S)
    return Fleet(pools, trouble, tuple(msgspec.json.decode(record, type=Schedule).folder for (record,) in overdue))


async def _pollers(address: str, queues: dict[str, str]) -> dict[str, dict[str, float]]:
    temporal = await Temporal.connect(address)
    return {pool: await temporal.pollers(queue) for pool, queue in queues.items()}


def _by_pool(store: Store, query: str) -> Counter[str]:
    found = Counter[str]()
    for lane, count in store.db.run(query):
        found[Lane.read(lane).pool] += count
    return found


def _command(pool: Pool) -> str:
    return f"longrein worker --pool {pool.name}"
