"""New tasks that start from ended ones: `continue` builds on the work, and `retry` goes back."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

import msgspec

from longrein.client.client import Client
from longrein.client.submission import Submission, checked_goal
from longrein.core import events as e
from longrein.core.contract import Onto
from longrein.core.errors import Problem
from longrein.core.role import MODEL_RUNNERS
from longrein.core.task import Task
from longrein.core.text import some
from longrein.session.memory.state import of_ended
from longrein.session.session import MAX_DIFF_BYTES
from longrein.trees.git import Git


def continue_(client: Client, id: str, text: str) -> Task:
    """A new task for `text` on an ended one's work and memory, which delivers to the same branch."""
    task, events = _ended(client, id)
    task = client.fetched(task)
    contract = msgspec.structs.replace(client.store.contract(task), goal=checked_goal(Submission.of(text).goal))
    if contract.role.runner not in MODEL_RUNNERS:
        raise Problem(f"No agent ran task {task.id}, so nobody would read that; `longrein retry` runs it again.")
    intents = [event for event in events if isinstance(event, e.Delivering)]
    if task.branch and task.commit and intents:
        onto = Onto(task.commit, intents[-1].commits[-1].tree)
        contract = msgspec.structs.replace(contract, base=task.tree, branch=task.branch, onto=onto)
    if contract.branch and contract.onto:
        for other in client.store.select("ended_since", since=task.created) if client.store.depot else ():
            if other.branch == contract.branch and not other.commit:
                client.fetched(other)  # A worker has moved the branch, and this repository has yet to hear of it.
        snapshot = contract.snapshot
        git = Git(snapshot.root) if snapshot.is_repository else Git.own(client.places.project(snapshot.root))
        if git.commit_id(f"refs/heads/{contract.branch}") not in (None, contract.onto.commit):
            raise Problem(
                f"The branch {contract.branch} has moved since task {task.id}. Continue the task that moved it, "
                f"or start from it with `longrein run --base {contract.branch}`."
            )
        if folder := git.checked_out_in(contract.branch):
            raise Problem(f"The branch {contract.branch} is checked out in {folder}; switch to another one first.")
    memory = e.Told("earlier_task", of_ended(client.store, client.objects(task), task))
    work = _work(client, task, contract.base, events)
    return client.queue(contract, memory, *_amendments(events), *work, key=task.key, priority=task.priority)


def retry(client: Client, id: str, from_call: str | None = None) -> Task:
    """A new task with an ended one's contract: from where that one began, or from the files as a call left them."""
    task, events = _ended(client, id)
    contract = client.store.contract(task)
    if task.branch:
        contract = msgspec.structs.replace(contract, branch=None)
    before = opening(events)
    memory = [event for event in before if isinstance(event, e.Told | e.Planned)]
    kept = _through(task, events, from_call) if from_call else before
    amendments = [event for event in _amendments(events) if event in kept or not getattr(event, "about_files", False)]
    work = _work(client, task, contract.base, kept)
    return client.queue(contract, *memory, *amendments, *work, key=task.key, priority=task.priority)


def opening(events: Iterable[e.Event]) -> list[e.Event]:
    """What a task was given before its first session."""
    return list(takewhile(lambda event: not isinstance(event, e.Claimed), events))


def _ended(client: Client, id: str) -> tuple[Task, list[e.Event]]:
    task = client.get(id)
    if task.parent:
        raise Problem(f"Task {task.id} is only a part of task {task.root}; name that one.")
    if not task.ended:
        raise Problem(f"Task {task.id} is {task.state}. Use `longrein steer`, or wait for it to end.")
    if not (client.store.depot or Path(task.project).is_dir()):
        raise Problem(f"{task.project} is gone, so nothing could be delivered. `longrein diff {task.id}` has the work.")
    return task, [entry.event for entry in client.events(task.id)]


def _through(task: Task, events: list[e.Event], call: str) -> list[e.Event]:
    """The ledger up to the end of a call, with the checkpoint that it left."""
    ends = {event.call: at for at, event in enumerate(events) if isinstance(event, e.CallEnded)}
    if call not in ends:
        raise Problem(f"Task {task.id} has no call `{call}`; it has {some(list(ends), 8) or 'none'}.")
    return events[: ends[call]] + [event for event in events if isinstance(event, e.Checkpoint) and event.call == call]


def _amendments(events: list[e.Event]) -> list[e.Event]:
    """What people added to the contract, and what they took from it."""
    return [event for event in events if isinstance(event, e.Steered | e.Revoked)]


def _work(client: Client, task: Task, base: str, events: list[e.Event]) -> list[e.Event]:
    """The events that put the files, as these `events` left them, in the new task's workspace."""
    made = [event for event in events if isinstance(event, e.Checkpoint)]
    if not made or (tree := made[-1].tree) == base:
        return []
    # The diffs as they were recorded: only the sessions that made them knew every secret to take out.
    patches = b"".join(client.store.blob(checkpoint.diff.sha256) for checkpoint in made)
    files, diff = client.objects(task).paths(base, tree), client.store.put(task.id, patches[:MAX_DIFF_BYTES])
    return [e.Checkpoint(tree, files, diff, by=f"task {task.id}"), e.Kept(files)]
