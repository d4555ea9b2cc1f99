"""Takes a task's work into the folder that it came from."""

from pathlib import Path

from longrein.client.again import opening
from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.environment import snapshot
from longrein.outbound import checkout


def apply(client: Client, id: str) -> checkout.Applied:
    task = client.fetched(client.get(id))
    contract = client.store.contract(task)
    if task.tree == contract.snapshot.tree == contract.base:
        raise Problem(f"Task {task.id} has changed no file.")
    now = snapshot.take(client.places, snapshot.locate(Path(task.project)), contract.scope, whole=True)
    if now.root != task.project:
        raise Problem(f"{task.project} has become part of {now.root}; use `longrein diff {task.id}` instead.")
    given = opening(entry.event for entry in client.events(task.id))
    start = next((event.tree for event in given if isinstance(event, e.Checkpoint)), contract.base)
    objects, then = client.objects(task), contract.snapshot
    trees = then.tree, start, task.tree
    if then.uncommitted and then.head:
        # A `git stash` or `git checkout` in the box takes the user's uncommitted work away. That is not for applying.
        committed = snapshot.as_committed(objects.project, then, then.head, then.uncommitted)
        earlier, alone = (objects.merge(then.tree, committed, tree).tree for tree in trees[1:])
        if earlier and alone and alone != committed:
            trees = committed, earlier, alone
    return checkout.apply(objects, task, *trees, now, from_a_commit=not then.uncommitted)
