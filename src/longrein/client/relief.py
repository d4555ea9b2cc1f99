"""The hand-over summary: what a person needs to go on from a task and all beneath it. No model writes it."""

from typing import Any, Literal

from msgspec import Struct

from longrein.client.client import Client
from longrein.core import events as e
from longrein.core.task import Task
from longrein.session.journal import Journal
from longrein.session.memory.material import Material
from longrein.session.memory.state import Standing
from longrein.session.progress import Answers, Calls

MAX_OUTPUT = 1000


class Action(Struct):
    """A call that acts outside the box, or that a person was asked about."""

    task: str
    verb: str
    arguments: dict[str, Any]
    status: Literal["not done", "done", "failed", "unknown"]
    decision: str | None
    rehearsal: str | None
    output: str | None


class Work(Struct):
    """`summary`, `result` and `notes` are a model's own word."""

    task: str
    name: str
    state: str
    outcome: str | None
    summary: str | None
    result: Any
    notes: list[str]


class Look(Struct):
    """The last time that Longrein ran a check."""

    command: str
    phase: str
    status: str
    output: str


class HandOver(Struct):
    id: str
    state: str
    goal: str
    forbidden: tuple[str, ...]
    added: list[str]
    actions: list[Action]
    checks: list[Look]
    work: list[Work]


def hand_over(client: Client, id: str, *, pause: bool) -> HandOver:
    """A pause returns only when no outside effect is under way, so the summary is then the whole story."""
    store, task = client.store, client.get(id)
    if pause and not task.ended:
        task = client.pause(task.id)
    journals = [Journal(store, member) for member in sorted(store.subtree(task), key=lambda member: member.created)]
    for journal in journals:
        journal.refresh()
    contract, standing = store.contract(task), journals[0].view(Standing)
    checks = [
        Look(last.command, last.phase, last.status, _tail(store.blob(last.output.sha256).decode(errors="replace")))
        for last in standing.checked.values()
    ]
    actions = [action for journal in journals for action in _actions(journal)]
    work = [_work(journal.task, journal.view(Material)) for journal in journals]
    if len(work) > 1:
        work[0].result = None  # A parent's result repeats those beneath it.
    return HandOver(task.id, task.state, contract.goal, contract.forbid, standing.steers, actions, checks, work)


def _work(task: Task, material: Material) -> Work:
    notes = [material.note(noted) for noted in material.notes]
    return Work(task.id, task.name or task.role, task.state, task.outcome, task.summary, task.result, notes)


def _actions(journal: Journal) -> list[Action]:
    calls, answers, found = journal.view(Calls), journal.view(Answers), dict[str, tuple[str, dict[str, Any]]]()
    for entry in journal.entries:
        match event := entry.event:
            case e.Asked(topic="call"):
                found[event.id] = event.details["verb"], event.details["arguments"]
            case e.CallStarted(effect="external"):
                found[event.call] = event.verb, event.arguments
    actions = []
    for call, (verb, arguments) in found.items():
        answer, ended = answers.given.get(call), calls.ended.get(call)
        decision = f"{'approved' if answer.approved else 'rejected'} by {answer.by}" if answer else None
        rehearsal, output = calls.rehearsed.get(call), _tail(ended.text) if ended else None
        action = Action(journal.task.id, verb, arguments, "not done", decision, rehearsal and _tail(rehearsal), output)
        if call in calls.starts:
            # A command that was cut short has no exit code, and may have taken effect.
            failed = ended and ended.status == "error" and ended.exit_code is not None
            action.status = "done" if ended and ended.status == "ok" else "failed" if failed else "unknown"
        actions.append(action)
    return actions


def _tail(text: str) -> str:
    """The last whole lines that fit."""
    cut = text[-MAX_OUTPUT:]
    return (text if cut == text else cut.partition("\n")[2] or cut).strip()
