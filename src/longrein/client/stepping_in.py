"""What a person can do to a task that is under way: add to its contract, take a grant back, or take over."""

from longrein.client.client import Client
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
        if grant and grant not in (held := {each for member in members for each in _grants(store, member)}):
            raise Problem(f"Task {task.id} has no grant {grant}; it has {', '.join(sorted(held)) or 'none'}.")
        for member in members:
            store.append(member.id, e.Revoked(client.by, grant))
    client.wake(task)
    return store.get(task.id)


def leases_of(store: Store, task: Task) -> leases.Leases:
    return fold(leases.Leases, store.entries(task.id))


def _grants(store: Store, task: Task) -> set[str]:
    contract, held = store.contract(task), leases_of(store, task)
    below = (grant for role in contract.roles.values() for grant in leases.of_role(role))
    return {*leases.of_contract(contract), *below, *held.standing, *held.approved}


def _is_delivering(store: Store, task: Task) -> bool:
    return fold(Verdicts, store.entries(task.id)).delivering is not None
