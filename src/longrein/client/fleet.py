"""What a submitter does for workers that cannot see the folder: sends its files, and fetches the branch."""

import os
from contextlib import suppress
from pathlib import Path

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract, Destination, Storing
from longrein.core.errors import Fault, Problem
from longrein.core.task import Task
from longrein.environment.snapshot import as_committed
from longrein.outbound.branch import Branch
from longrein.trees.git import Git
lazy from longrein.client.client import Client
lazy from longrein.outbound.remote import Remote


def shipped(client: Client, contract: Contract) -> Contract:
    """The contract for a worker, with all that it needs of the folder in the store."""
    depot, snapshot = client.store.depot, contract.snapshot
    assert depot
    if contract.destination:
        contract = msgspec.structs.replace(contract, destination=_for_workers(contract, contract.destination))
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


def _for_workers(contract: Contract, to: Destination) -> Destination:
    """A worker builds on the remote's own history, and stores each file as this repository would."""
    if ":" not in to.url and not os.path.isabs(to.url):
        raise Problem(f"The remote `{to.remote}` is the relative path {to.url}, which a worker cannot find.")
    git = Git(contract.snapshot.root)
    if (parent := contract.onto.commit if contract.onto else contract.snapshot.head) and _unpushed(contract, parent):
        raise Problem(
            f"A worker builds on what {to.url} has, and {parent[:10]} is on none of its branches. "
            "Push that commit (or fetch, if it is there), start from another with --base, or deliver a branch."
        )
    if to.storing:
        return to
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/attributes")
    attributes = (
        Path(git.folder, git.line("config", "--type=path", f"--default={default}", "core.attributesFile")),
        Path(git.folder, git.line("rev-parse", "--git-path", "info/attributes")),
    )
    autocrlf, ignore_case = (
        git.line("config", "--type=bool-or-str", "--default=false", key) for key in ("core.autocrlf", "core.ignoreCase")
    )
    storing = Storing(autocrlf, ignore_case, *(file.read_bytes() if file.is_file() else b"" for file in attributes))
    return msgspec.structs.replace(to, storing=storing)


def _unpushed(contract: Contract, commit: str) -> bool:
    """Whether that can be told from here: it is the workers who must reach the remote, and they look again."""
    assert contract.destination
    tracked = f"--remotes={contract.destination.remote}"
    with suppress(Fault):
        if Git(contract.snapshot.root).line("rev-list", "--max-count=1", commit, "--not", tracked):
            return bool(Remote(contract, "").lacks(commit))
    return False


def fetch(client: Client, task: Task) -> Task:
    """Delivers a branch from the store into the task's folder, and reads it back. Elsewhere it does nothing."""
    if not Path(task.project).is_dir() or (task.commit and Git(task.project).commit_id(task.commit)):
        return task
    store, branch = client.store, Branch(client.places)
    contract = store.contract(task)
    intent = [entry.event for entry in store.entries(task.id) if isinstance(entry.event, e.Delivering)][-1]
    assert store.depot
    store.depot.fetch(task.project, intent.start, *(commit.tree for commit in intent.commits))
    if task.commit:
        # It was pushed and read back, so the remote has it whatever happens here.
        with suppress(Fault):
            if branch.commit(contract, intent) == task.commit:
                branch.deliver(contract, intent)
        return task
    try:
        branch.deliver(contract, intent)
        delivered = branch.read_back(contract, intent)
    except Fault as fault:
        raise Fault(f"{fault} The work is safe in the store: `longrein diff {task.id}` shows it.") from None
    with store.db.transaction(task.id):
        return now if (now := store.get(task.id)).commit else store.append(task.id, delivered)
