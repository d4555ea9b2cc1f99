"""Gives space back: `gc` removes only caches, and `purge` erases one tree of tasks for good."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.environment import bases, dependencies, locks, workspace
from longrein.store import Store
from longrein.store.purge import erase
from longrein.trees.git import Git, own_store

# A set-up or a draft that is newer may be about to be used.
UNUSED_S = 3600
_OBJECT_ID = re.compile(rb'(?<=")[0-9a-f]{40}(?=")')


def gc(client: Client) -> int:
    """Removes the workspaces, checkouts, set-ups and indexes that nothing is using, and returns the bytes freed."""
    places, state = client.places, client.places.made()
    caches = [places.made("boxes"), places.made("documents")]
    caches += (folder for name in ("bases", "setups", "drafts") for folder in state.glob(f"projects/*/{name}"))
    before = sum(map(_size, caches))
    workspace.sweep(places.made("boxes"))
    with suppress(BlockingIOError):
        _remove_indexes(client, wait=False)
    for folder in state.glob("projects/*/bases/*"):
        with suppress(FileNotFoundError), locks.held(folder):
            for base in folder.iterdir():
                bases.discard(base)
    for folder in (*state.glob("projects/*/setups/*"), *state.glob("projects/*/drafts/*")):
        with suppress(FileNotFoundError):
            if folder.stat().st_mtime < time.time() - UNUSED_S:
                bases.discard(folder)
    return max(0, before - sum(map(_size, caches)))


def purge(client: Client, id: str) -> list[Task]:
    """Erases the task and all beneath it, with their undelivered work. A delivered branch stays."""
    store, task = client.store, client.get(id)
    if task.parent:
        raise Problem(f"Task {task.id} is a part of task {task.root}, whose ledger has its results; purge that one.")
    members = store.subtree(task)
    if unfinished := next((member for member in members if not member.ended), None):
        raise Problem(f"Task {unfinished.id} is {unfinished.state}; cancel it first.")
    if (task := client.fetched(task)).branch and not task.commit:
        raise Problem(f"The branch {task.branch} is only in the store; purge the task where {task.project} is.")
    # Files go first: once the ledgers are erased, nothing says which were theirs.
    _remove_set_ups(client, members)
    _remove_work(store, client.places.project(task.project), members)
    _remove_indexes(client, wait=True)
    gc(client)
    return erase(store, task, client.by)


def _remove_indexes(client: Client, *, wait: bool) -> None:
    """They hold the text of the documents that tasks have searched. An open one holds a shared lock on the folder."""
    with locks.held(folder := client.places.made("documents"), wait=wait):
        for file in folder.iterdir():
            file.unlink()


def _remove_set_ups(client: Client, members: list[Task]) -> None:
    """One that ran on a task's own changes may hold a copy of them."""
    for member in members:
        for tree in {entry.event.tree for entry in client.events(member.id) if isinstance(entry.event, e.SetUp)}:
            if tree != (contract := client.store.contract(member)).snapshot.tree:
                bases.discard(dependencies.place(client.places, contract, tree)[1])


def _remove_work(store: Store, project: Path, members: list[Task]) -> None:
    """Removes the objects that these tasks made, unless another task or a branch has them too."""
    git, root = Git.own(project), members[0]
    events = (entry.event for member in members for entry in store.entries(member.id))
    if not (trees := {event.tree for event in events if isinstance(event, e.Checkpoint | e.Checked)}):
        return
    others = (task for task in store.select("tasks_of_project", project=root.project) if task.root != root.id)
    wanted = {store.contract(root).snapshot.tree, *(id for task in others for id in _named_by(store, task))}
    ended = max(member.updated for member in members)
    for id in _reachable(git, trees) - _reachable(git, wanted, "--all"):
        path = own_store(project) / "objects" / id[:2] / id[2:]
        # Storing an object that exists only touches it. A newer one is wanted by something not yet in a ledger.
        with suppress(FileNotFoundError):
            if path.stat().st_mtime <= ended:
                path.unlink()


def _named_by(store: Store, task: Task) -> Iterator[str]:
    """Whatever looks like an object's id. Too many only keep a file; too few would lose work."""
    if not task.purged:
        for text in (store.blob(task.contract.sha256), *(link.body for link in store.links(task.id))):
            yield from map(bytes.decode, _OBJECT_ID.findall(text))


def _reachable(git: Git, ids: Iterable[str], *options: str) -> set[str]:
    listing = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", *options)
    return set(git.line(*listing, "--stdin", input="".join(f"{id}\n" for id in ids).encode()).split())


def _size(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                size += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return size
