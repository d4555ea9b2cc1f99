"""Submits tasks, reads them, and passes on what a person decides."""

import getpass
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from longrein.client import deciding
from longrein.client.reading.report import report
from longrein.client.submission import Submission, of_many
from longrein.client.submitting import drafting
from longrein.client.submitting.queueing import enqueue, keys_for
from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.reach import Reach, of_contract
from longrein.core.task import Task
from longrein.environment import snapshot
from longrein.settings.config import user_config
from longrein.settings.fleet import fleet_config
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor.connection import Connection, Knock
lazy from longrein.client import applying, fleet, stepping_in
lazy from longrein.environment import toolchain
lazy from longrein.outbound.checkout import Applied
lazy from longrein.supervisor.admission import Onlooker
lazy from longrein.supervisor.fleet.line import Line
lazy from longrein.trees.git import Git
lazy from longrein.trees.objects import Objects

POLL_S = 0.1


class Client:
    """Reading needs only the store. Whatever gives a task something to do also makes sure of a supervisor.

    Wherever a method takes an `id`, an unambiguous prefix will do. One client serves one thread.
    """

    def __init__(
        self, folder: str | Path = ".", *, home: str | Path | Places | None = None, by: str | None = None
    ) -> None:
        self.folder = Path(folder)
        self.places = home if isinstance(home, Places) else Places.find(home)
        self._by = by

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if supervisor := self.__dict__.get("supervisor"):
            supervisor.close()
        self.__dict__.pop("_queue", None)
        if store := self.__dict__.pop("store", None):
            store.db.close()

    @cached_property
    def config(self) -> Config:
        return user_config(self.places)

    @cached_property
    def store(self) -> Store:
        return Store.open(self.places)

    @cached_property
    def supervisor(self) -> Connection:
        if not fleet_config(self.places).temporal:
            return Connection(self.places)
        return Line(self.places, lambda: self.store)

    @cached_property
    def location(self) -> snapshot.Location:
        return snapshot.locate(self.folder)

    @property
    def by(self) -> str:
        """Who the ledger names for this client's decisions."""
        return self._by or getpass.getuser()

    # Submitting

    def preview(self, /, goal: str, **options: Any) -> Contract:
        """The contract that `submit` would make. It needs no key, and queues nothing."""
        asked = drafting.with_issue(self.config, self.location, Submission.of(goal, **options))
        return self._contract(asked, keyless=True)

    def reach(self, contract: Contract) -> Reach:
        """What a task with this contract could touch on this machine."""
        listed, root = of_contract(contract), Path(contract.snapshot.root)
        if contract.settings.box_kind == "bubblewrap":
            path = toolchain.search_path(contract.path, root, contract.snapshot.folder)
            listed["programs (read-only)"] = toolchain.summary(toolchain.visible(path, root, self.places))
        return listed

    def submit(self, /, goal: str, **options: Any) -> Task:
        """Queues a task on the folder as it is now. The options are the fields of `Submission`."""
        asked = drafting.with_issue(self.config, self.location, Submission.of(goal, **options))
        return self.queue(self._contract(asked), key=asked.key, priority=asked.priority)

    def submit_all(self, /, goals: Sequence[str], **options: Any) -> list[Task]:
        """Queues a task for each goal, or else none. They share the options, one snapshot and one commit."""
        goals, asked = of_many(goals, options)
        return enqueue(self, self._contract(asked), goals, priority=asked.priority)

    def queue(self, contract: Contract, *events: e.Event, key: str | None = None, priority: int = 0) -> Task:
        """Queues a finished contract, with the `events` that its ledger starts with."""
        return enqueue(self, contract, [contract.goal], events, key, priority)[0]

    def _contract(self, asked: Submission, *, keyless: bool = False) -> Contract:
        draft = drafting.draft(self.places, self.config, self.location, asked, keyless=keyless)
        if not keyless:
            self.supervisor.start()  # It boots while the snapshot is taken.
        return drafting.with_snapshot(self.places, self.location, draft, asked.base)

    # Reading

    def get(self, id: str) -> Task:
        return self.store.find(id)

    def tasks(self, *, everywhere: bool = False, limit: int = 50) -> list[Task]:
        """The newest tasks that people submitted, newest first."""
        if everywhere:
            return self.store.select("newest_roots", limit=limit)
        return self.store.select("newest_roots_of_project", project=str(self.location.root), limit=limit)

    def inbox(self) -> list[Task]:
        return self.store.in_state("waiting_for_approval")

    def needing_a_person(self, task: Task) -> list[Task]:
        """Those among the task and its descendants that cannot go on by themselves."""
        return self.store.needing_a_person(task)

    def waiting_on(self, task: Task) -> str | None:
        """Why the task is not running. For a queued one that depends on the moment, so no record holds it."""
        return self._queue.why(task) if task.state == "queued" else task.waiting_on

    @cached_property
    def _queue(self) -> Onlooker:
        return Onlooker(self.places, self.store)

    def report(self, task: Task) -> dict[str, Any]:
        return report(self.store, task) | {"waiting_on": self.waiting_on(task)}

    def events(self, id: str, after: int = 0) -> Iterator[e.Entry]:
        return self.store.entries(self.get(id).id, after)

    def diff(self, id: str, *, binary: bool = False) -> bytes:
        """The task's work so far, whether or not it was delivered."""
        task = self.get(id)
        if self.store.depot:
            self.store.depot.fetch(task.project, task.base, task.tree)
        git = Git.own(self.places.project(task.project))
        return git("diff-tree", "-p", "--find-renames", *["--binary"] * binary, task.base, task.tree)

    def objects(self, task: Task) -> Objects:
        if depot := self.store.depot:
            depot.fetch(task.project, task.base, task.tree)
            return depot.objects(task.project)
        return Objects.of(self.places.project(task.project))

    def fetched(self, task: Task) -> Task:
        """The task, once a branch that a worker delivered is in the task's folder too."""
        if not (task.ended and task.branch and self.store.depot):
            return task
        return fleet.fetch(self, task)

    # Following

    def follow(self, id: str) -> Iterator[Task]:
        """The task several times a second, until it ends or needs a person. The last is the first such."""
        task, awake = self.get(id), False
        while True:
            settled = task.ended or self.needing_a_person(task)
            yield (task := self.fetched(self.store.get(task.id)) if settled else task)
            if settled and (task.ended or self.needing_a_person(task)):
                return
            if not awake:
                self.wake(task)
            awake = self.supervisor.wait(POLL_S)
            task = self.store.get(task.id)

    def stream(self, id: str, after: int = 0) -> Iterator[e.Entry]:
        """The task's events as they are recorded, until it ends or needs a person."""
        for task in self.follow(id):
            for entry in list(self.store.entries(task.id, after)):
                after = entry.seq
                yield entry

    def wait(self, id: str, timeout_s: float | None = None) -> Task:
        began = time.monotonic()
        for task in self.follow(id):
            late = timeout_s is not None and time.monotonic() - began > timeout_s
            if late and not (task.ended or self.needing_a_person(task)):
                raise TimeoutError(f"Task {task.id} is still {task.state}.")
        return task

    def wake(self, task: Task, *, replace: bool = False) -> None:
        """Makes sure of a supervisor, and hands it this environment's keys for the task: those it lacks, or all."""
        self.supervisor.knock(Knock(keys_for(self.config, self.store.contract(task), task.root), spare=not replace))

    def up(self) -> None:
        """Makes sure of a supervisor that stays, and hands it this environment's keys for all unfinished work."""
        roots = self.store.select("open_roots")
        found = tuple(key for root in roots for key in keys_for(self.config, self.store.contract(root), root.id))
        self.supervisor.knock(Knock(found, stay=True))

    # Deciding

    def approve(self, id: str, text: str = "", *, always: bool = False, budget: float | None = None) -> Task:
        return deciding.answer(self, id, approved=True, text=text, always=always, budget_usd=budget)

    def reject(self, id: str, reason: str = "") -> Task:
        return deciding.answer(self, id, approved=False, text=reason)

    def answer(self, id: str, text: str) -> Task:
        request = self.get(id).request
        # Words such as "no" must never count as approving an action.
        if request and not (request.choices or request.topic in ("question", "chat")):
            raise Problem(f"Task {id} has asked for approval, not for an answer; use `approve` or `reject`.")
        return deciding.answer(self, id, approved=True, text=text)

    def steer(self, id: str, text: str) -> Task:
        return stepping_in.steer(self, id, text)

    def revoke(self, id: str, grant: str | None = None) -> Task:
        return stepping_in.revoke(self, id, grant)

    def cancel(self, id: str) -> Task:
        """Ends the task and all beneath it. Returns when no process is left; the work so far is kept."""
        return deciding.stop(self, id, e.StopAsked("cancel", self.by))

    def pause(self, id: str) -> Task:
        return deciding.stop(self, id, e.StopAsked("pause", self.by))

    def resume(self, id: str) -> Task:
        return deciding.resume(self, id)

    def apply(self, id: str) -> Applied:
        """Merges the task's work into the folder that it came from. On a conflict, nothing is changed."""
        return applying.apply(self, id)

    def unfinished(self, id: str) -> Task:
        task = self.get(id)
        if task.ended:
            raise Problem(f"Task {task.id} has already ended, as {task.outcome}.")
        return task
