"""A person's own shell in a task's box, to look around or to take over."""

import asyncio
import math
import time
from collections.abc import Callable

import msgspec

from longrein.client.client import Client
from longrein.client.reading.grants import leases_of
from longrein.client.redaction import redactor
from longrein.core import events as e
from longrein.core import leases
from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.core.text import head_and_tail, some
from longrein.environment.box.terminal import attach
from longrein.environment.dependencies import set_up
from longrein.environment.opening import OpenBox
from longrein.environment.outfit import Outfit
from longrein.environment.workspace import Capture
from longrein.session.session import MAX_DIFF_BYTES
from longrein.trees.git import Git

# The notice of a person's changes stays in the prompt for the rest of the task.
# It stays in the contract, and so in every later prompt.
MAX_TOLD = 1000

Say = Callable[[str], None]


class _Guest:
    """Lets a person reach the task's hosts, apart from the revoked ones, and tells them of each refusal."""

    def __init__(self, held: leases.Leases, say: Say) -> None:
        self._held, self._say = held, say

    def lapsed(self, grant: str, *, fresh: bool = True) -> str | None:
        return self._held.lapsed(grant, time.time())

    def connected(self, to: str, grant: str) -> None:
        return

    def refused(self, what: str, why: str, grant: str | None) -> str:
        self._say(words := e.Refused(what, why).words)
        return words


def visit(client: Client, contract: Contract, task: Task | None, command: str | None, say: Say) -> tuple[int, Capture]:
    """Runs a shell in the box that the task has, or would have, but with no secret. Returns what it left."""
    held = leases_of(client.store, task) if task else leases.Leases()
    held.standing |= dict.fromkeys(leases.of_contract(contract), math.inf)
    hosts = (*contract.role.hosts, *leases.forwarded(contract), *held.granted("host", client.store.db.now()))
    outfit = Outfit(_Guest(held, say), contract.registries | held.registries, hosts)

    async def run() -> tuple[int, Capture]:
        places, tree = client.places, task.tree if task else contract.base
        made = await set_up(places, contract, contract.base, outfit.warden, lambda _, ran: ran.output.decode("latin-1"))
        box = await OpenBox.open(places, contract, tree, outfit=outfit, prepared=made)
        try:
            exit_code = await attach(await box.ready(), command)
            await box.stop()
            return exit_code, await box.capture()
        finally:
            await box.close()

    return asyncio.run(run())


def take_over(client: Client, id: str, command: str | None, say: Say) -> Task:
    """Pauses the task for a person's shell. Their changes are recorded as theirs, and the task goes on knowing them."""
    task = client.unfinished(id)
    if below := [other.id for other in client.store.subtree(task)[1:] if not other.ended]:
        raise Problem(f"The work of task {task.id} is with the tasks beneath it; take over one of {some(below)}.")
    task = client.unfinished(client.pause(task.id).id)
    contract = client.store.contract(task)
    client.objects(task)  # In a fleet, this fetches the work so far.
    # The role's write scope is for the agent. What is hidden or protected stays so, as the agent will see the result.
    role = msgspec.structs.replace(contract.role, write=("**",) if contract.role.write else ())
    say("What you change is kept, except in paths that git ignores.")
    _, capture = visit(client, msgspec.structs.replace(contract, role=role), task, command, say)
    for change, why in capture.refused:
        say(f"Not kept: {change.path}, because {why}.")
    if capture.tree != task.tree:
        _record(client, contract, task, capture.tree)
    task = client.get(task.id)
    return client.resume(task.id) if task.state == "paused" else task


def _record(client: Client, contract: Contract, task: Task, tree: str) -> None:
    store, objects, redact = client.store, client.objects(task), redactor(client, contract)
    files, patch = objects.paths(task.tree, tree), objects.diff(task.tree, tree)
    with store.db.transaction():
        if (now := store.get(task.id)).state == "paused" and now.tree == task.tree:
            shown = redact(patch)[:MAX_DIFF_BYTES]
            diff = store.put(task.id, shown)
            told = head_and_tail(shown.decode(errors="replace"), MAX_TOLD, diff)
            notice = f"I took over and changed {some(files, 20)} myself. Keep my changes, and go on from them.\n{told}"
            kept = e.Kept(objects.paths(task.base, tree))
            steered = e.Steered(notice, client.by, about_files=True)
            store.append(task.id, e.Checkpoint(tree, files, diff, by=client.by), kept, steered)
            return
    saved = client.places.made("takeovers") / f"{task.id}-{tree[:10]}.patch"
    saved.write_bytes(Git.own(objects.project)("diff-tree", "-p", "--binary", task.tree, tree))
    raise Problem(f"Task {task.id} went on while you were in its box, so your changes are not in it. See {saved}.")
