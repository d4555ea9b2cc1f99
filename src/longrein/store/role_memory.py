"""Notes that a role keeps about one project, from one task to the next."""

from collections.abc import Iterable

import msgspec
from msgspec import Struct

from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.leases import Leases
from longrein.core.views import fold
from longrein.store import ledger
from longrein.store.store import Store

# One task cannot crowd out all that the earlier ones learned.
MAX_NOTES_PER_TASK = 10
MAX_NOTES_SHOWN = 50
ID_LENGTH = 12


class Remembered(Struct, frozen=True):
    id: str
    role: str
    text: str
    # Its source: the task and the call that wrote it.
    task: str
    call: str
    at: float


def keep(store: Store, contract: Contract, task: str, call: str, text: str) -> None:
    """The same text is kept once, so the call may be repeated."""
    granted = fold(Leases, store.entries(task)).ever_approved
    audience = _audience(contract, [grant for grant in granted if not grant.startswith("write:")])
    id = ledger.digest(msgspec.json.encode([audience, text]))[:ID_LENGTH]
    with store.db.transaction():
        store.db.run("remember", id=id, text=text, task=task, call=call, at=store.db.now(), **audience)
        if store.db.run("remembered_by_task", task=task)[0][0] > MAX_NOTES_PER_TASK:
            raise Problem(f"A task may leave {MAX_NOTES_PER_TASK} notes for later ones, and this one has.")


def shown_to(store: Store, contract: Contract) -> list[Remembered]:
    """The newest notes of this role in this project, by writers that could read exactly what this task can."""
    return [Remembered(*row) for row in store.db.run("remembered_for", limit=MAX_NOTES_SHOWN, **_audience(contract))]


def of_project(store: Store, project: str) -> list[Remembered]:
    return [Remembered(*row) for row in store.db.run("remembered_in_project", project=project)]


def forget(store: Store, notes: list[Remembered]) -> None:
    with store.db.transaction():
        for note in notes:
            store.db.run("forget_note", id=note.id)


def _audience(contract: Contract, granted: Iterable[str] = ()) -> dict[str, str]:
    role, settings = contract.role, contract.settings
    files = (role.read, role.hide, role.reveal, role.redact, role.sources, settings.include, settings.mounts)
    verbs = (verb for verb in role.verbs if "." in verb or verb in role.declared)
    beyond = (role.hosts, role.secrets, verbs, map(str, settings.ports), granted)
    scope = ledger.digest(msgspec.json.encode([sorted(set(entries)) for entries in (*files, *beyond)]))
    return {"project": contract.snapshot.root, "role": role.name, "scope": scope}
