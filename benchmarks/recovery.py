"""Kills the supervisor at random moments under load, and counts what that costs."""

import random
import statistics
import sys
import time
from collections import Counter

from benchmarks.harness import Row, main, scratch
from longrein.client import Client
from longrein.core import events as e
from longrein.store.audit import audit_store
from longrein.testing import call
from tests.calc import CALC, CHECK, DONE, FIX, role, shell
from tests.supervisor import crashing

KILLS, IN_FLIGHT = 1000, 8
# A supervisor lives up to this long, so some die while they start and most in the middle of the work.
LONGEST_LIFE_S = 1.6
STEPS = [
    FIX,
    shell("sleep 600 & echo once >> log.txt"),
    call("post"),
    call("write", path="new.txt", content="new"),
    DONE,
]


def script(request):
    """Like a real model, it repeats a call that it was told was interrupted."""
    return STEPS[sum("interrupted" not in message.text for message in request.messages if message.role == "tool")]


def under_fire(kills: int) -> list[Row]:
    chance = random.Random(0)
    with scratch() as made, Client(made.repo, home=made.home) as client:
        made.commit(CALC)
        made.model.script(script)
        role(made, crashing.POSTER)
        contract, ids, unfinished = crashing.contract_for(made, role="custom", checks=[CHECK]), [], []
        descendants = set()
        for _ in range(kills):
            unfinished = [id for id in unfinished if not client.get(id).ended]
            fresh = [crashing.queue(client, contract).id for _ in range(IN_FLIGHT - len(unfinished))]
            ids, unfinished = ids + fresh, unfinished + fresh
            with crashing.launched(made, RECOVERY="look_up") as supervisor:
                time.sleep(chance.uniform(0, LONGEST_LIFE_S))
                descendants |= set(crashing.descendants(supervisor.pid))
                supervisor.kill()
        with crashing.launched(made, RECOVERY="look_up"):
            made.until(lambda: all(client.get(id).ended for id in unfinished), 300)
        time.sleep(1)
        left = {p for p in descendants if crashing.alive(p)} | set(crashing.processes_naming(str(made.home)))
        tasks = list(map(client.get, ids))
        whole = [
            task.verified
            and made.git("show", f"{task.branch}:log.txt") == "once"
            and audit_store(client.store, task).ok
            for task in tasks
        ]
        for task in (task for task, fine in zip(tasks, whole, strict=True) if not fine):
            print(f"{task.id} ended as {task.outcome}: {task.summary}", file=sys.stderr)
        effects = Counter(line.partition("-")[0] for line in crashing.effects(made))
        sessions = sum(task.epoch - 1 for task in tasks)
        during = f"{kills:,} SIGKILLs, {len(ids):,} tasks, {sessions:,} sessions cut short"
        return [
            Row(f"Tasks lost or wrong ({during})", whole.count(False), "tasks", 0),
            Row("External effects repeated or missing", sum(effects[id] != 1 for id in ids), "effects", 0),
            Row("Processes left", len(left), "processes", 0),
        ]


def resuming(kills: int) -> list[Row]:
    """Nobody restarts it here but its keeper. Each kill comes after some progress, as a crash by chance would."""
    with scratch() as made:
        made.commit(CALC)

        def endless(request):
            time.sleep(0.2)
            return call("list")

        made.model.script(endless)
        role(made, "extends: builder\nlimits: {turns: 1000000}")
        with Client(made.repo, home=made.home) as client:
            ids = [made.json("run", "Work", "--no-check", "--role", "custom", "-d")["id"] for _ in range(IN_FLIGHT)]

            def calls_since(moment):
                entries = [[entry for entry in client.events(id) if entry.at > moment] for id in ids]
                return all(any(isinstance(entry.event, e.CallEnded) for entry in ledger) for ledger in entries)

            taken, killed = [], 0.0
            for _ in range(kills):
                made.until(lambda: calls_since(killed))  # noqa: B023
                crashing.kill_supervisor(made)
                killed = time.time()
                made.until(lambda: calls_since(killed))  # noqa: B023
                taken.append(time.time() - killed)
    what = f"From SIGKILL until all {IN_FLIGHT} tasks have made their next call"
    return [
        Row(f"{what}, median", statistics.median(taken), "s", 3),
        Row(f"{what}, worst of {kills}", max(taken), "s", 3),
    ]


def measure(scale: float = 1.0) -> list[Row]:
    return under_fire(max(1, int(KILLS * scale))) + resuming(max(2, int(20 * scale)))


if __name__ == "__main__":
    main(measure)
