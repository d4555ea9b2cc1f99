"""Erases what a tree of tasks said and did. Each event leaves its digest, so the chain can still be checked."""

from fnmatch import filter as matching

import msgspec

from longrein.core import events as e
from longrein.core.task import Task
from longrein.store import ledger, packing
from longrein.store.database import queries
from longrein.store.store import Store
from longrein.trees.git import EMPTY_TREE

# Any table that holds a task's content has a query with such a name.
FORGETTING = "forget_*_of_task"
# Who ran when, at what cost, and where the chain ends. None of it is content.
KEPT = (
    *("id", "root", "parent", "depth", "project", "role"),
    *("created", "updated", "state", "epoch", "spend", "seq", "hash"),
)


def erase(store: Store, root: Task, by: str) -> list[Task]:
    """Every task of the tree must have ended."""
    db = store.db
    with db.transaction():
        db.run("erase_blobs", root=root.id)
        for task in store.subtree(root):
            if not task.purged:
                _erase(store, task, by)
    db.compact()
    return store.subtree(root)


def _erase(store: Store, task: Task, by: str) -> None:
    assert task.outcome
    for link in store.links(task.id):
        store.db.run("erase_event", task=task.id, seq=link.seq, body=packing.ERASED + bytes.fromhex(link.digest))
    for name in (*matching(queries(), FORGETTING), "erase_messages"):
        store.db.run(name, task=task.id)
    kept = msgspec.structs.asdict(task)
    bare = Task(**{key: kept[key] for key in KEPT}, title="", contract=e.Blob("", 0), base=EMPTY_TREE, tree=EMPTY_TREE)
    store.db.run("erase_record", id=task.id, record=ledger.encode(bare).decode())
    store.append(task.id, e.Purged(by, task.outcome, task.cause))
