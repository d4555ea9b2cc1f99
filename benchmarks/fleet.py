"""A fleet: tasks that outlive their workers, throughput as workers are added, and what a session asks of the store."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from benchmarks.harness import Row, main, scratch
from longrein.client import fleet as submitter
from longrein.core import events as e
from longrein.core.text import counted
from longrein.store.audit import audit_store
from longrein.store.postgres import STORE
from longrein.supervisor.fleet.local import LocalFleet
from longrein.testing import call
from tests.calc import CALC, CHECK, DONE, FIX, shell
from tests.fleet import machines
from tests.fleet.machines import Machines
from tests.supervisor import crashing

TASKS, KILL_EVERY_S = 1000, 4
MODEL_S, SLOTS, ROUNDS = 3, 4, 5
SAMPLE, MORE_TURNS, RESULT_BYTES = 10, 20, 2000


@contextmanager
def fleet_on(servers: LocalFleet) -> Iterator[Machines]:
    with scratch() as made, Machines(servers, made, "slots = 1000\n") as fleet:
        made.commit(CALC)
        yield fleet


def queued(fleet: Machines, count: int, **options: object) -> list[str]:
    contract = submitter.shipped(fleet.client, crashing.contract_for(fleet.scratch, **options))
    return [crashing.queue(fleet.client, contract).id for _ in range(count)]


def is_done(fleet: Machines) -> bool:
    return not fleet.client.store.db.run("any_open")


def accounted(servers: LocalFleet, count: int) -> list[Row]:
    """Each task appends a line. One whose command a kill cut short is told so, and runs it again."""
    append, chance, kills = shell("echo once >> log.txt"), random.Random(0), 0
    with fleet_on(servers) as fleet:

        def turn(request):
            done = sum(m.role == "tool" and "was interrupted" not in m.text for m in request.messages)
            return [append, FIX, DONE][min(done, 2)]

        fleet.scratch.model.script([turn] * 50)
        ids, client = queued(fleet, count, checks=[CHECK]), fleet.client
        fleet.start(3, "--slots", str(SLOTS))
        while not is_done(fleet):
            time.sleep(chance.uniform(0, 2 * KILL_EVERY_S))
            fleet.kill(chance.choice(fleet.alive))
            fleet.start(1, "--slots", str(SLOTS))
            kills += 1
        tasks = [client.fetched(client.get(id)) for id in ids]
        taken = max(fleet.entries(task.id, e.Ended)[0].at for task in tasks) - tasks[0].created
        sound = sum(
            bool(task.verified and task.commit and audit_store(client.store, task).ok)
            and fleet.scratch.git("show", f"{task.branch}:log.txt") == "once"
            for task in tasks
        )
        lapses = sum(len(fleet.entries(id, e.Lapsed)) for id in ids)
    return [
        Row(f"Of {count:,} tasks on 3 workers, not verified, fetched and done exactly once", count - sound, "tasks", 0),
        Row("Workers killed meanwhile", kills, "workers"),
        Row("Sessions that went on elsewhere", lapses, "sessions"),
        Row("From the first submission to the last ending", taken, "s"),
    ]


def throughput(servers: LocalFleet, workers: int, rounds: int) -> Row:
    with fleet_on(servers) as fleet:
        fleet.scratch.model.script([lambda _, turn=turn: time.sleep(MODEL_S) or turn for turn in (FIX, DONE)])
        fleet.start(workers, "--slots", str(SLOTS))
        ids = queued(fleet, workers * SLOTS * rounds, no_check=True)
        fleet.scratch.until(lambda: is_done(fleet), 600)
        tasks = [fleet.client.get(id) for id in ids]
    assert all(task.outcome == "delivered" for task in tasks)
    rate = len(tasks) * 60 / (max(task.updated for task in tasks) - tasks[0].created)
    what = f"Tasks of two {MODEL_S} s replies, on {counted(workers, 'worker')} with {SLOTS} slots each"
    return Row(what, rate, "a minute", peer="the model's limit", peer_value=workers * SLOTS * 60 / (2 * MODEL_S))


class Load(NamedTuple):
    statements: float
    commits: float
    whole_store_locks: float
    wal_bytes: float


def load(servers: LocalFleet, turns: list[object], count: int) -> Load:
    """For each of `count` tasks, from its admission to its end. Statements are counted in the server's own log."""
    with fleet_on(servers) as fleet:
        db = fleet.client.store.db
        fleet.scratch.commit({"text.txt": random.Random(0).randbytes(RESULT_BYTES // 2).hex()})
        fleet.scratch.model.script([*turns, FIX, DONE])
        queued(fleet, count, checks=[CHECK])
        # Only the worker's connections, which are made later, get this setting.
        db.execute(f"ALTER DATABASE {fleet.url.rpartition('/')[2]} SET log_statement = 'all'")
        marks = "SELECT txid_current(), pg_wal_lsn_diff(pg_current_wal_insert_lsn(), '0/0')"
        before, logged = db.execute(marks)[0], len(servers.log("postgres"))
        fleet.start()
        fleet.scratch.until(lambda: is_done(fleet), 600)
        after, log = db.execute(marks)[0], servers.log("postgres")[logged:]
    statements, locks = len(re.findall(r"LOG:  (statement|execute)", log)), log.count(f"xact_lock({STORE}, 0)")
    return Load(*(total / count for total in (statements, after[0] - before[0] - 1, locks, after[1] - before[1])))


def loads(servers: LocalFleet, count: int) -> Iterator[Row]:
    reads = [call("read", path="text.txt")] * MORE_TURNS
    writes = [
        call("write", path="out.txt", content=random.Random(n).randbytes(RESULT_BYTES // 2).hex())
        for n in range(MORE_TURNS)
    ]
    least = load(servers, [], count)
    found = {"A task of one edit and one check": least}
    for verb, turns in (("reads", reads), ("writes", writes)):
        more = load(servers, list(turns), count)
        each = Load(*((total - base) / MORE_TURNS for total, base in zip(more, least, strict=True)))
        found[f"Each further turn that {verb} {RESULT_BYTES // 1000} KB"] = each
    for what, amounts in found.items():
        yield from (Row(what, value, unit.replace("_", " ")) for unit, value in amounts._asdict().items())


def measure(scale: float = 1.0) -> list[Row]:
    with machines.servers() as servers:
        return [
            *accounted(servers, max(3, int(TASKS * scale))),
            *(throughput(servers, workers, max(1, int(ROUNDS * scale))) for workers in (1, 2, 3)),
            *loads(servers, max(2, int(SAMPLE * scale))),
        ]


if __name__ == "__main__":
    main(measure)
