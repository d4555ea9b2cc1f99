"""Many sessions at once, and a store that has been in use for years."""

import threading
import time
from contextlib import suppress

import psutil

from benchmarks.harness import Row, main, scratch, seconds
from longrein.client import Client
from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.contract import Contract
from longrein.core.task import Task
from longrein.supervisor.admission import admit
from tests.calc import CALC, CHECK, DONE, FIX, shell
from tests.supervisor import crashing

SESSIONS, STORED, QUEUED = 200, 100_000, 10_000
OVER = e.Ended("gave_up", "Over.")


def at_once(sessions: int) -> list[Row]:
    """The model answers nobody's second request until every session, with its box open, has made one."""
    with scratch() as made, Client(made.repo, home=made.home) as client:
        made.commit(CALC)
        made.write({"config.toml": f"slots = {sessions}"}, under=made.home)
        memory = []

        def weigh() -> None:
            supervisor = psutil.Process(crashing.supervisor_pid(made))
            for process in (supervisor, *crashing.descendants(supervisor.pid)):
                with suppress(psutil.Error):
                    memory.append(process.memory_full_info().pss)

        together = threading.Barrier(sessions, weigh, timeout=240)
        made.model.script([shell("cat calc.py"), lambda _: (together.wait(), FIX)[1], DONE])
        contract = crashing.contract_for(made, checks=[CHECK])
        ids = [crashing.queue(client, contract).id for _ in range(sessions)]
        began = time.perf_counter()
        with crashing.launched(made):
            made.until(lambda: not client.store.db.run("any_open"), 600)
            taken = time.perf_counter() - began
        failed = sum(not client.get(id).verified for id in ids)
    return [
        Row(f"Of {sessions} sessions at once, not delivered and verified", failed, "tasks", 0),
        Row(f"{sessions} sessions at once, from start to the last delivery", taken, "s"),
        Row("Memory for each of them, with its box (PSS)", sum(memory) / sessions / 2**20, "MB"),
    ]


def fill(client: Client, contract: Contract, total: int, queued: int = 0) -> Task:
    """Returns the newest. All but those that stay `queued` have ended."""
    with client.store.db.transaction():
        for number in range(total):
            task = crashing.queue(client, contract)
            if number < total - queued:
                client.store.append(task.id, e.Claimed("here"), OVER)
    client.store.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return task


def stored(total: int, queued: int) -> list[Row]:
    with scratch() as made, Client(made.repo, home=made.home) as client:
        made.commit(CALC)
        store, contract = client.store, crashing.contract_for(made, checks=[CHECK])
        task = fill(client, contract, total, queued)

        def command(*args: str) -> float:
            assert made.cli(*args).returncode in (0, 1)
            return 1000 * seconds(lambda: made.cli(*args), 9)

        def admit_one() -> None:
            with store.db.transaction():
                (task,) = admit(store, Config(slots=1), "here")
                store.append(task.id, OVER)

        among = f"with {total:,} tasks stored, {queued:,} of them queued"
        return [
            Row(f"`ls` {among}", command("ls"), "ms", 150),
            Row(f"`show` {among}", command("show", task.id), "ms", 150),
            Row(f"`guard` {among}", command("guard"), "ms"),
            Row(f"Admitting and ending one task {among}", 1000 * seconds(admit_one, min(queued, 200)), "ms"),
        ]


def measure(scale: float = 1.0) -> list[Row]:
    return at_once(max(2, int(SESSIONS * scale))) + stored(int(STORED * scale), int(QUEUED * scale))


if __name__ == "__main__":
    main(measure)
