"""What a task's model sees, and what roles remember of a project."""

from typing import Any

import msgspec

from longrein.client.client import Client
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.core.views import fold
from longrein.store import role_memory
from longrein.store.role_memory import Remembered
lazy from longrein.providers import APIS
lazy from longrein.runners.agent.conversation import Conversation


def prompt(client: Client, task: Task) -> dict[str, Any]:
    """The open conversation: as `messages` to read, and as the `request` that the provider is sent."""
    conversation = fold(Conversation, client.events(task.id))
    if not conversation.opened:
        raise Problem(f"Task {task.id} has no prompt: it has not asked a model for anything.")
    request = conversation.request(client.store, client.store.contract(task))
    body = APIS[request.model.api].request(request.model, request.system, request.verbs, request.items)
    return {
        "model": request.model.name,
        "tokens": conversation.tokens,
        "system": request.system,
        "verbs": [verb.name for verb in request.verbs],
        "messages": [{"from": who, "text": text} for who, text in conversation.transcript()],
        "request": msgspec.json.decode(msgspec.json.encode(body)),
    }


def remembered(client: Client, role: str | None = None) -> list[Remembered]:
    notes = role_memory.of_project(client.store, str(client.location.root))
    return [note for note in notes if not role or note.role == role.lower()]


def forget(client: Client, ids: tuple[str, ...] = (), role: str | None = None) -> list[Remembered]:
    """Deletes these notes, or else all of the role's. If one id is wrong, none is deleted."""
    if not ids and not role:
        raise Problem("Name the notes to forget, or give --role for all of one role's.")
    notes, chosen = remembered(client, role), {}
    for id in ids:
        found = [note for note in notes if id and note.id.startswith(id.lower())]
        if len(found) != 1:
            trouble = "could be several notes" if found else "is no note of this project"
            raise Problem(f"`{id}` {trouble}; `longrein memory` lists them.")
        chosen[found[0].id] = found[0]
    notes = list(chosen.values()) if ids else notes
    role_memory.forget(client.store, notes)
    return notes
