"""Puts tasks in the store, and sees to it that a supervisor has their keys and hears of them."""

from collections.abc import Sequence

import msgspec

from longrein.client.submitting import access, workflows
from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.contract import Contract
from longrein.core.task import Task
from longrein.settings import keys
from longrein.store.ledger import blobs_of
from longrein.store.store import new_id
from longrein.supervisor.connection import Key, Knock
lazy from longrein.client import fleet
lazy from longrein.client.client import Client


def enqueue(
    client: Client,
    contract: Contract,
    goals: Sequence[str],
    events: Sequence[e.Event] = (),
    key: str | None = None,
    priority: int = 0,
) -> list[Task]:
    """A task for each goal, in one commit. Each ledger starts with the `events`."""
    store, supervisor, ids, tasks = client.store, client.supervisor, [new_id() for _ in goals], []
    if store.depot:
        contract = fleet.shipped(client, contract)
    contract, planned = workflows.detach(contract)
    events = (*planned, *events)
    # First, so that nothing is queued unless a supervisor is up and has the keys.
    if (handed := keys_for(client.config, contract, *ids)) or not supervisor.is_heard():
        supervisor.knock(Knock(handed))
    with store.db.transaction():
        for id, goal in zip(ids, goals, strict=True):
            task = store.create(id, msgspec.structs.replace(contract, goal=goal), key=key, priority=priority)
            if events and task.id == id:
                for blob in blobs_of(events):
                    store.put(id, store.blob(blob.sha256))
                task = store.append(id, *events)
            tasks.append(task)
    if holders := {task.id for task in tasks}.difference(ids):
        supervisor.knock(Knock(keys_for(client.config, contract, *holders)))
    supervisor.nudge()
    return tasks


def keys_for(config: Config, contract: Contract, *roots: str) -> tuple[Key, ...]:
    """Those that this environment holds."""
    found = ((keys.address(model), keys.from_environment(config, model)) for model in contract.keyed)
    values = dict(found) | access.secret_values(config)
    return tuple(Key(root, address, value) for root in roots for address, value in values.items() if value)
