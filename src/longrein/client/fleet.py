"""What a submitter does for workers that cannot see the folder: sends its files, and fetches the branch."""

from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.errors import Fault, Problem
from longrein.core.task import Task
from longrein.environment.snapshot import as_committed
from longrein.outbound.branch import Branch

if TYPE_CHECKING:
    from longrein.client.client import Client


def shipped(client: "Client", contract: Contract) -> Contract:
    """The contract for a worker, with all that it needs of the folder in the store."""
    depot, snapshot = client.store.depot, contract.snapshot
    assert depot
    if contract.destination:
        raise Problem("Workers have no repository to push from. Deliver a branch, and push it after `longrein wait`.")
    if snapshot.committed:
        return contract
    committed = snapshot.tree
    if snapshot.uncommitted:
        committed = as_committed(client.places.project(snapshot.root), snapshot, snapshot.head, snapshot.uncommitted)
    for tree in (committed, snapshot.tree):
        depot.send(snapshot.root, tree)
    return msgspec.structs.replace(
        contract, snapshot=msgspec.structs.replace(snapshot, committed=committed, carried=())
    )


def fetch(client: "Client", task: Task) -> Task:
    """Delivers a branch from the store into the task's folder, and reads it back. Elsewhere it does nothing."""
    if not Path(task.project).is_dir():
        return task
    store, branch = client.store, Branch(client.places)
    contract = store.contract(task)
    intent = [entry.event for entry in store.entries(task.id) if isinstance(entry.event, e.Delivering)][-1]
    assert store.depot
    store.depot.fetch(task.project, intent.start, *(commit.tree for commit in intent.commits))
    try:
        branch.deliver(contract, intent)
        delivered = branch.read_back(contract, intent)
    except Fault as fault:
        raise Fault(f"{fault} The work is safe in the store: `longrein diff {task.id}` shows it.") from None
    with store.db.transaction(task.id):
        return now if (now := store.get(task.id)).commit else store.append(task.id, delivered)
