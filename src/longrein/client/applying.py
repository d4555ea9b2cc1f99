"""Takes a task's work into the folder that it came from."""

import re
from contextlib import suppress
from pathlib import Path

from longrein.client.again import opening
from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.errors import Fault, Problem
from longrein.core.task import Task
from longrein.environment import snapshot
from longrein.outbound import checkout
from longrein.trees.git import Git

_UNDOING = re.compile(rb"git [^;&|]{0,80}?\b(stash|checkout|restore|reset|clean)\b")


def apply(client: Client, id: str) -> checkout.Applied:
    if not Path((task := client.get(id)).project).is_dir():
        raise Problem(f"{task.project} is gone. `longrein diff {task.id}` has the work.")
    with suppress(Fault):  # The change can be taken without its branch.
        task = client.fetched(task)
    contract = client.store.contract(task)
    if task.tree == contract.snapshot.tree == contract.base:
        raise Problem(f"Task {task.id} has changed no file.")
    now = snapshot.take(client.places, snapshot.locate(Path(task.project)), contract.scope, whole=True)
    if now.root != task.project:
        raise Problem(f"{task.project} has become part of {now.root}; use `longrein diff {task.id}` instead.")
    given = opening(entry.event for entry in client.events(task.id))
    start = next((event.tree for event in given if isinstance(event, e.Checkpoint)), contract.base)
    objects, then = client.objects(task), contract.snapshot
    trees, spared = (then.tree, start, task.tree), None
    if then.uncommitted and then.head and Git(then.root).commit_id(then.head) and _used_git_to_undo(client, task):
        # That takes the user's uncommitted work out of the box, which is no reason to take it out of their folder.
        committed = snapshot.as_committed(objects.project, then, then.head, then.uncommitted)
        earlier, alone = (objects.merge(then.tree, committed, tree).tree for tree in trees[1:])
        if earlier and alone and alone != committed:
            trees, spared = (committed, earlier, alone), objects.merge(committed, then.tree, alone).tree
    applied = checkout.apply(objects, task, *trees, now, from_a_commit=not then.uncommitted)
    return applied._replace(spared=objects.paths(task.tree, spared)) if spared else applied


def _used_git_to_undo(client: Client, task: Task) -> bool:
    links = (link for member in client.store.subtree(task) for link in client.store.links(member.id))
    return any(_UNDOING.search(link.body) for link in links if link.kind in ("call_started", "reported"))
