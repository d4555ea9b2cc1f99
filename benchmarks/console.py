"""How fast the console's pages answer on a large store, and how soon an event shows in a real browser."""

import shutil
import statistics
import time
from functools import partial

import msgspec
from playwright.sync_api import sync_playwright

from benchmarks.harness import Row, main, scratch, seconds
from longrein.core import events as e
from longrein.core.task import Task
from longrein.settings.places import Places
from longrein.store import Store
from longrein.store.store import new_id
from tests.calc import CALC, DONE, FIX, run
from tests.served import Console, served

TASKS, EVENTS = 100_000, 10_000
# The stored tasks are spread evenly over this many days, and a review reads those of its period.
DAYS = 365
UNFINISHED, TIMES = 500, 15
SHOWN_AT = """text => new Promise(done => {
    const look = () => document.querySelector(".timeline").textContent.includes(text) && done(Date.now());
    new MutationObserver(look).observe(document.body, {childList: true, subtree: true});
})"""


def measure(scale: float = 1.0) -> list[Row]:
    tasks, events = int(TASKS * scale), int(EVENTS * scale)
    with scratch() as made:
        made.commit(CALC)
        id = run(made, [FIX, DONE], exit=0)["id"]
        made.json("down")
        store = Store.open(Places.find(made.home))
        _fill(store, store.get(id), tasks)
        long = _long_task(store, store.get(id), events)
        pages = {
            f"Overview, {tasks:,} tasks stored": "/",
            "Overview, a search that reads every task": "/?q=nothing+has+this",
            "Overview, a filter that reads every task": "/?show=cancelled",
            f"Review of 7 days out of {DAYS}": "/review",
            "A delivered task": f"/tasks/{id}",
            f"A task of {events:,} events": f"/tasks/{long}",
            "The same, from its middle": f"/tasks/{long}?before={events // 2}",
        }
        with served(made) as console:
            rows = [
                Row(name, 1000 * seconds(partial(_get, console, path), TIMES), "ms", 100)
                for name, path in pages.items()
            ]
            delays = _delays(console, store, long)
        return [
            *rows,
            Row("From an event's write to its row in Chromium, median", statistics.median(delays), "ms", 200),
            Row(f"The same, slowest of {TIMES}", max(delays), "ms"),
        ]


def _get(console: Console, path: str) -> None:
    assert console.get(path).status == 200


def _fill(store: Store, real: Task, tasks: int) -> None:
    """Each is written as a session would write it, with the verdicts of one real task. The newest stay queued."""
    contract, began = store.contract(real), time.time()
    kinds = (e.Claimed, e.Proposed, e.Checked, e.Delivered, e.Kept, e.Ended)
    ledger = [entry.event for entry in store.entries(real.id) if isinstance(entry.event, kinds)]
    with store.db.transaction():
        for number in range(tasks):
            store.db.now = lambda number=number: began - (1 - number / tasks) * DAYS * 86400
            task = store.create(
                new_id(), msgspec.structs.replace(contract, goal=f"Fix the failing test in module {number}")
            )
            if number < tasks - min(UNFINISHED, tasks // 10):
                store.append(task.id, *ledger)
    store.db.now = time.time


def _long_task(store: Store, real: Task, events: int) -> str:
    turn = [
        entry.event
        for entry in store.entries(real.id)
        if isinstance(entry.event, e.Replied | e.CallStarted | e.CallEnded | e.Checkpoint)
    ][:4]
    task = store.create(new_id(), store.contract(real))
    store.append(task.id, e.Claimed("benchmark"), *turn * (events // len(turn)))
    return task.id


def _delays(console: Console, store: Store, id: str) -> list[float]:
    delays = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(console.page(f"/tasks/{id}"))
        for number in range(TIMES):
            text = f"instruction {number}."
            page.evaluate(f"text => {{ window.shown = ({SHOWN_AT})(text) }}", text)
            # Unevenly spaced, so that writes do not fall in step with the console's polling.
            time.sleep(0.3 + number * 0.007)
            wrote = time.time()
            store.append(id, e.Steered(text, "benchmark"))
            delays.append(page.evaluate("window.shown") - 1000 * wrote)
    return delays


if __name__ == "__main__":
    main(measure)
