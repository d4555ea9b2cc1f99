"""Reads and writes tasks. Every change to a task is an event, and the two share a transaction."""

import os
from collections.abc import Callable, Iterator
from itertools import starmap

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.errors import Problem, StaleClaim, StoreFault
from longrein.core.lifecycle import CLAIMED, FINAL, State
from longrein.core.task import CheckResult, Spend, Task
from longrein.settings.fleet import fleet_config
from longrein.settings.places import Places
from longrein.store import ledger, packing, queue
from longrein.store.database import Database
from longrein.store.sqlite import Sqlite
lazy from longrein.store.depot import Depot
lazy from longrein.store.postgres import Postgres

ID_LETTERS = b"abcdefghjkmnpqrstvwxyz0123456789"
ID_LENGTH = 10
TITLE_LENGTH = 120
PAGE = 1000
ALL = 2**31 - 1
_COLUMNS = ("id", "root", "parent", "name", "key", "project", "role", "priority", "created")

_task = msgspec.json.Decoder(Task).decode
_contract = msgspec.json.Decoder(Contract).decode


def new_id() -> str:
    return os.urandom(ID_LENGTH).translate(ID_LETTERS * 8).decode()


class Store:
    def __init__(self, db: Database, depot: Depot | None = None) -> None:
        """Only a fleet has a `depot`. On one machine, trees are in the state folder."""
        self.db, self.depot = db, depot
        # Called when a held task has been asked to stop, for the sake of a holder in this same process.
        self.on_stop_asked: Callable[[], object] = lambda: None

    @classmethod
    def open(cls, places: Places) -> Store:
        config = fleet_config(places)
        if not config.store:
            return cls(Sqlite(places.made() / "longrein.db"))
        return cls(Postgres(config.store), Depot.of(places, config.store) if config.temporal else None)

    def create(
        self,
        id: str,
        contract: Contract,
        *,
        parent: Task | None = None,
        name: str | None = None,
        key: str | None = None,
        priority: int = 0,
    ) -> Task:
        """Queues a task, unless an unfinished one holds `key`: then that one is returned."""
        project = contract.snapshot.root
        with self.db.transaction():
            if key and (holders := self.select("task_by_key", project=project, key=key)):
                return holders[0]
            now = self.db.now()
            task = Task(
                id=id,
                root=parent.root if parent else id,
                parent=parent.id if parent else None,
                name=name,
                depth=parent.depth + 1 if parent else 0,
                key=key,
                priority=parent.priority if parent else priority,
                project=project,
                role=contract.role.name,
                title=contract.goal.strip().partition("\n")[0][:TITLE_LENGTH],
                contract=self.put(id, ledger.encode(contract)),
                created=now,
                updated=now,
                base=contract.base,
                tree=contract.base,
                caveats=contract.caveats,
                checks=[CheckResult(check.command) for check in contract.checks],
            )
            for tree in (contract.base, *([contract.onto.tree] if contract.onto else [])) if self.depot else ():
                self.share(task, tree, (parent.tree if parent else contract.snapshot.tree,))
            self._link(task, e.Submitted(task.contract, task.caveats), now)
            lane, record = queue.Lane.of(contract).text, ledger.encode(task).decode()
            words = f"{id} {task.title} {task.role} {os.path.basename(project)}".casefold()
            columns = {key: getattr(task, key) for key in _COLUMNS}
            self.db.run("create_task", **columns, lane=lane, words=words, record=record)
            self.db.run("count_task", root=task.root, limits=ledger.encode(contract.role.limits).decode())
            queue.moved(self.db, task, None)
            self.db.announce(id)
            return task

    def append(
        self, id: str, *events: e.Event, epoch: int | None = None, seconds: float = 0.0, term_s: float | None = None
    ) -> Task:
        """Adds events. A session passes its claim's `epoch`, and the active `seconds` that it has not yet billed.

        With `term_s`, the task's claim lasts that long from now.
        """
        with self.db.transaction(id):
            task, now = self.get(id), self.db.now()
            if epoch is not None and (task.epoch != epoch or task.state not in CLAIMED):
                raise StaleClaim(f"Claim {epoch} on task {id} has lapsed.")
            was, wake_at, request, spent = task.state, task.wake_at, task.request, Spend(seconds=seconds)
            task.spend.seconds += seconds
            for event in events:
                for tree in _trees_of(event) if self.depot else ():
                    self.share(task, tree)
                task.apply(event)
                self._link(task, event, now)
                if isinstance(event, e.Replied):
                    spent.add(event.usage)
                elif isinstance(event, e.Unserved) and event.then:
                    self.db.run("change_lane", id=id, lane=queue.Lane.of(self.contract(task), event.then).text)
                elif isinstance(event, e.Ended) and task.parent and task.name:
                    self.append(task.parent, e.ChildEnded(id, task.name, event.outcome))
            self._save(task, was, wake_at, term_s and now + term_s)
            if spent.requests or seconds:
                self._charge(task, spent)
            if events and (epoch is None or task.state not in CLAIMED):
                self.db.announce(id)
            if request and request.topic == "budget" and task.request != request:
                self._settle(task, request, events)
            # `stop` cancels a whole tree by itself. After any other ending, nobody is left to want the children's work.
            orphaning = task.ended and was not in FINAL and (was in CLAIMED or task.state != "cancelled")
            if orphaning and self.db.run("any_open_child", id=id):
                self.stop(task, e.StopAsked("cancel", f"the end of task {id}"))
            return task

    def share(self, task: Task, tree: str, near: tuple[str, ...] = ()) -> None:
        """Puts a tree where every machine can reach it. Recording it does so too, but this may run in a thread."""
        if self.depot:
            self.depot.send(task.project, tree, task.root, near or (task.tree, task.base))

    def _save(self, task: Task, was: State, wake_at: float | None, until: float | None) -> None:
        id, state, record = task.id, task.state, ledger.encode(task).decode()
        if state == was and wake_at == task.wake_at and not until:
            self.db.run("save_record", id=id, record=record)
            return
        flags = {"open": int(state not in FINAL), "claimed": int(state in CLAIMED)}
        self.db.run("save_state", id=id, record=record, state=state, wake_at=task.wake_at, until=until, **flags)
        queue.moved(self.db, task, was)

    def _charge(self, task: Task, spent: Spend) -> None:
        amounts = msgspec.structs.asdict(spent) | {"unpriced": int(spent.unpriced)}
        self.db.run("add_spend", root=task.root, **amounts)
        if spent.usd:
            queue.spend(self.db, spent.usd)

    def _settle(self, task: Task, request: e.Asked, events: tuple[e.Event, ...]) -> None:
        """A decision about a budget, or the lack of one, holds for every task that is waiting for the same."""
        answer = next((event for event in events if isinstance(event, e.Answered)), None)
        if not (answer or task.cause == "budget"):
            return
        terms, more = request.details, {"usd": 0.0, "tasks": 0, "refused": 1}
        if answer and answer.approved:
            more = {"usd": answer.budget_usd or terms["more_usd"], "tasks": terms.get("more_tasks", 0), "refused": 0}
        self.db.run("extend_budget", task=terms["budget_of"], **more)
        for other in self.select("needing_a_person_in_tree", root=task.root):
            if other.request and other.request.id == request.id:
                self.append(other.id, e.Moved("queued"))

    def stop(self, task: Task, stop: e.StopAsked) -> bool:
        """Stops a task and all beneath it. True while some are still held, and so could only be asked to."""
        held = False
        with self.db.transaction():
            for member in self.subtree(task):
                if member.state in CLAIMED:
                    held = True
                    if not member.stop or (member.stop.action, stop.action) == ("pause", "cancel"):
                        self.append(member.id, stop)
                elif not member.ended and (member.state, stop.action) != ("paused", "pause"):
                    self.append(member.id, stop, stop.fulfilled())
        if held:
            self.on_stop_asked()
        return held

    def _link(self, task: Task, event: e.Event, now: float) -> None:
        body, kind = ledger.written(event), ledger.kind_of(event)
        task.seq, task.updated = task.seq + 1, now
        task.hash = ledger.chain(task.hash, task.id, task.seq, now, kind, ledger.digest(body))
        body, hash = packing.pack(body, packing.MIN_EVENT), bytes.fromhex(task.hash)
        self.db.run("add_event", task=task.id, seq=task.seq, at=now, kind=kind, body=body, hash=hash)

    def select(self, query: str, /, **values: object) -> list[Task]:
        return [_task(record) for (record,) in self.db.run(query, **values)]

    def get(self, id: str) -> Task:
        return _task(self.db.run("task", id=id)[0][0])

    def find(self, prefix: str) -> Task:
        found = self.select("tasks_by_prefix", prefix=prefix.lower()) if prefix.isalnum() else []
        if not found:
            raise Problem(f"There is no task `{prefix}`; `longrein ls --all` lists them.")
        if len(found) > 1:
            raise Problem(f"`{prefix}` could be {' or '.join(task.id for task in found)}; give more of the id.")
        return found[0]

    def in_state(self, state: State, limit: int = ALL) -> list[Task]:
        return self.select("in_state", state=state, limit=limit)

    def subtree(self, task: Task) -> list[Task]:
        """The task and all beneath it as they are now, each parent before its children."""
        found = self.select("subtree", id=task.id) if task.parent else self.select("tree", root=task.id)
        return sorted(found, key=lambda other: other.depth)

    def needing_a_person(self, task: Task) -> list[Task]:
        """Those among the task and its descendants that cannot go on by themselves, oldest first."""
        query = "needing_a_person_in_subtree" if task.parent else "needing_a_person_in_tree"
        return sorted(self.select(query, id=task.id, root=task.root), key=lambda other: other.created)

    def spend(self, task: Task) -> Spend:
        """What counts against the task's budget: for a root, all that its tree has used."""
        return task.spend if task.parent else self.tree_spend(task.id)

    def tree_spend(self, root: str) -> Spend:
        requests, input_tokens, output_tokens, usd, unpriced, seconds = self.db.run("spend", root=root)[0]
        return Spend(requests, input_tokens, output_tokens, usd, bool(unpriced), seconds)

    def contract(self, task: Task) -> Contract:
        if task.purged:
            raise Problem(f"Task {task.id} was purged, so its contract and its work are gone.")
        return _contract(self.blob(task.contract.sha256))

    def links(self, id: str, after: int = 0) -> Iterator[ledger.Link]:
        while True:
            rows = self.db.run("events", task=id, after=after, limit=PAGE)
            yield from starmap(ledger.Link.stored, rows)
            if len(rows) < PAGE:
                return
            after = rows[-1][0]

    def entries(self, id: str, after: int = 0) -> Iterator[e.Entry]:
        return (link.entry() for link in self.links(id, after))

    def put(self, id: str, data: bytes) -> e.Blob:
        blob = e.Blob(ledger.digest(data), len(data))
        stored = packing.pack(data, packing.MIN_BLOB)
        with self.db.transaction(id):
            self.db.run("add_blob", sha256=blob.sha256, data=stored)
            self.db.run("hold_blob", task=id, sha256=blob.sha256)
        return blob

    def blob(self, sha256: str) -> bytes:
        if rows := self.db.run("blob", sha256=sha256):
            return packing.unpack(rows[0][0])
        raise StoreFault(f"Blob {sha256} is missing from the store.")

    def held(self, id: str, address: str) -> bytes | None:
        """The content at an address such as `blob:1f3a…`, if this task holds it."""
        prefix = address.removeprefix("blob:")
        rows = self.db.run("held_blob", task=id, prefix=prefix) if prefix.isalnum() else []
        return self.blob(rows[0][0]) if rows else None


def _trees_of(event: e.Event) -> list[str]:
    """Those that another machine may need once it has read the event."""
    match event:
        case e.Checkpoint():
            return [event.tree]
        case e.NodeEnded():
            return [tree for tree in (event.base, event.tree, event.merged) if tree]
        case e.Delivering():
            return [event.start, *(commit.tree for commit in event.commits)]
    return []
