"""Reads and writes tasks. Every change to a task is an event, and the two share a transaction."""

import os
from collections.abc import Iterator

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.errors import Problem, StaleClaim, StoreFault
from longrein.core.lifecycle import CLAIMED, State
from longrein.core.task import CheckResult, Spend, Task
from longrein.settings.places import Places
from longrein.store import ledger
from longrein.store.database import Database

ID_LETTERS = "abcdefghjkmnpqrstvwxyz0123456789"
ID_LENGTH = 10
TITLE_LENGTH = 120
PAGE = 1000
ALL = 2**31 - 1

_task = msgspec.json.Decoder(Task).decode
_contract = msgspec.json.Decoder(Contract).decode


def new_id() -> str:
    return "".join(ID_LETTERS[byte % len(ID_LETTERS)] for byte in os.urandom(ID_LENGTH))


class Store:
    def __init__(self, db: Database) -> None:
        self.db = db

    @classmethod
    def open(cls, places: Places) -> "Store":
        return cls(Database(places.made() / "longrein.db"))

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
                checks=[CheckResult(check.command) for check in contract.checks],
            )
            self._link(task, e.Submitted(task.contract), now)
            self.db.run("create_task", **msgspec.structs.asdict(task), record=ledger.encode(task).decode())
            self.db.run("count_task", root=task.root)
            return task

    def append(self, id: str, *events: e.Event, epoch: int | None = None, seconds: float = 0.0) -> Task:
        """Adds events. A session passes its claim's `epoch`, and the active `seconds` since its last write."""
        with self.db.transaction():
            task, now = self.get(id), self.db.now()
            if epoch is not None and (task.epoch != epoch or task.state not in CLAIMED):
                raise StaleClaim(f"Claim {epoch} on task {id} has lapsed.")
            was, spent = (task.state, task.wake_at), Spend(seconds=seconds)
            task.spend.seconds += seconds
            for event in events:
                task.apply(event)
                self._link(task, event, now)
                if isinstance(event, e.Replied):
                    spent.add(event.usage)
                elif isinstance(event, e.Ended) and task.parent and task.name:
                    self.append(task.parent, e.ChildEnded(id, task.name, event.outcome))
            record = ledger.encode(task).decode()
            if was == (task.state, task.wake_at):
                self.db.run("save_record", id=id, record=record)
            else:
                is_open = int(not task.ended)
                self.db.run("save_state", id=id, record=record, state=task.state, open=is_open, wake_at=task.wake_at)
            if spent.requests or seconds:
                amounts = msgspec.structs.asdict(spent) | {"unpriced": int(spent.unpriced)}
                self.db.run("add_spend", root=task.root, **amounts)
            return task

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
        return held

    def _link(self, task: Task, event: e.Event, now: float) -> None:
        body, kind = ledger.encode(event), ledger.kind_of(event)
        task.seq, task.updated = task.seq + 1, now
        task.hash = ledger.chain(task.hash, task.id, task.seq, now, kind, ledger.digest(body))
        stored = {"body": ledger.pack(body), "hash": bytes.fromhex(task.hash)}
        self.db.run("add_event", task=task.id, seq=task.seq, at=now, kind=kind, **stored)

    def select(self, query: str, /, **values: object) -> list[Task]:
        return [_task(record) for (record,) in self.db.run(query, **values)]

    def get(self, id: str) -> Task:
        return self.select("task", id=id)[0]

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
        inside: dict[str | None, Task] = {}
        for other in sorted(self.select("tree", root=task.root), key=lambda other: other.depth):
            if other.id == task.id or other.parent in inside:
                inside[other.id] = other
        return list(inside.values())

    def spend(self, task: Task) -> Spend:
        """What counts against the task's budget: for a root, all that its tree has used."""
        if task.parent:
            return task.spend
        requests, input_tokens, output_tokens, usd, unpriced, seconds = self.db.run("spend", root=task.id)[0]
        return Spend(requests, input_tokens, output_tokens, usd, bool(unpriced), seconds)

    def contract(self, task: Task) -> Contract:
        return _contract(self.blob(task.contract.sha256))

    def links(self, id: str, after: int = 0) -> Iterator[ledger.Link]:
        while True:
            rows = self.db.run("events", task=id, after=after, limit=PAGE)
            for seq, at, kind, body, hash in rows:
                yield ledger.Link(seq, at, kind, ledger.unpack(body), hash.hex())
            if len(rows) < PAGE:
                return
            after = rows[-1][0]

    def entries(self, id: str, after: int = 0) -> Iterator[e.Entry]:
        return (link.entry() for link in self.links(id, after))

    def put(self, id: str, data: bytes) -> e.Blob:
        blob = e.Blob(ledger.digest(data), len(data))
        stored = ledger.pack(data)
        with self.db.transaction():
            self.db.run("add_blob", sha256=blob.sha256, data=stored)
            self.db.run("hold_blob", task=id, sha256=blob.sha256)
        return blob

    def blob(self, sha256: str) -> bytes:
        if rows := self.db.run("blob", sha256=sha256):
            return ledger.unpack(rows[0][0])
        raise StoreFault(f"Blob {sha256} is missing from the store.")

    def held(self, id: str, address: str) -> bytes | None:
        """The content at an address such as `blob:1f3a…`, if this task holds it."""
        prefix = address.removeprefix("blob:")
        rows = self.db.run("held_blob", task=id, prefix=prefix) if prefix.isalnum() else []
        return self.blob(rows[0][0]) if rows else None
