"""What a person can do to a task that is under way: add to its contract, take a grant back, or take over."""

from longrein.client.client import Client
from longrein.client.reading.grants import grants
from longrein.client.submission import MAX_GOAL
from longrein.core import events as e
from longrein.core import leases
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.core.views import fold
from longrein.session.progress import Verdicts
from longrein.store import Store


def steer(client: Client, id: str, text: str) -> Task:
    """The words bind the task and all that are open beneath it, as they do those that it starts later."""
    store, text = client.store, text.strip().encode(errors="replace").decode()
    if not 0 < len(text) <= MAX_GOAL:
        raise Problem(f"Say what the task should do, in at most {MAX_GOAL:,} characters.")
    with store.db.transaction():
        task = client.unfinished(id)
        if task.state == "verifying" and _is_delivering(store, task):
            raise Problem(f"Task {task.id} is already being delivered; add to it afterwards with `longrein continue`.")
        for member in store.subtree(task):
            if not member.ended:
                store.append(member.id, e.Steered(text, client.by))
    client.wake(task)
    return store.get(task.id)


def revoke(client: Client, id: str, grant: str | None = None) -> Task:
    """Takes one grant, or every grant and standing approval, from the task and all beneath it."""
    store, grant = client.store, grant and leases.grant_name(grant, leases.KINDS)
    with store.db.transaction():
        task = client.unfinished(id)
        members = [member for member in store.subtree(task) if not member.ended]
        held = {each for member in members if grant for each in grants(store, member, store.contract(member))}
        if grant and grant not in held:
            raise Problem(f"Task {task.id} has no grant {grant}; it has {', '.join(sorted(held)) or 'none'}.")
        for member in members:
            store.append(member.id, e.Revoked(client.by, grant))
    client.wake(task)
    return store.get(task.id)


def _is_delivering(store: Store, task: Task) -> bool:
    return fold(Verdicts, store.entries(task.id)).delivering is not None
