"""Records a person's answer to a request, or their wish that a task stop or go on, and sees it taken up."""

import time
from typing import Any

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.task import Task
lazy from longrein.client.client import Client

POLL_S = 0.1
# A stop waits for an outside effect that is under way, and those have a time limit of their own.
STOP_TIMEOUT_S = 300


def answer(client: Client, id: str, **given: Any) -> Task:
    task = client.unfinished(id)
    if not (request := task.request):
        below = [other.id for other in client.needing_a_person(task) if other.request]
        hint = f"; beneath it, {', '.join(below)} has" if below else ""
        raise Problem(f"Task {task.id} has asked for nothing{hint}.")
    if given["approved"] and request.choices and given["text"] not in request.choices:
        raise Problem(f"Pick one with `longrein answer {task.id} CHOICE`: {', '.join(request.choices)}.")
    if given.get("budget_usd") is not None and (request.topic != "budget" or not 0 < given["budget_usd"] < 1e9):
        raise Problem("A budget must be above zero, and for a task that has run out of its own.")
    client.wake(task, replace=True)
    with client.store.db.transaction():
        if client.store.get(task.id).request != request:
            raise Problem(f"The request of task {task.id} was answered meanwhile, or has run out of time.")
        task = client.store.append(task.id, e.Answered(request.id, by=client.by, **given))
    client.supervisor.knock()
    return task


def stop(client: Client, id: str, asked: e.StopAsked) -> Task:
    task = client.unfinished(id)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    while client.store.stop(task, asked):
        if time.monotonic() > deadline:
            raise Problem(f"Task {task.id} was asked to {asked.action} and is still busy; see `longrein show`.")
        client.supervisor.knock()
        client.supervisor.wait(POLL_S)
    if task.parent or client.supervisor.reach():
        client.supervisor.knock()
    return client.store.get(task.id)


def resume(client: Client, id: str) -> Task:
    store, task = client.store, client.unfinished(id)
    client.wake(task)
    with store.db.transaction():
        if not (paused := [member for member in store.subtree(task) if member.state == "paused"]):
            raise Problem(f"Task {task.id} is {task.state}, not paused.")
        for member in paused:
            store.append(member.id, e.Moved("queued", f"Resumed by {client.by}."))
    client.supervisor.knock()
    return store.get(task.id)
