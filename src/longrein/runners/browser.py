"""The browser runner: a model writes the steps, or saved ones run with no model."""

import importlib.util
import itertools
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core import steps as s
from longrein.core.documents import convert
from longrein.core.errors import Fault, Problem
from longrein.runners import agent
from longrein.session.browsing.sends import Sends, step_number
from longrein.session.progress import Calls, Verdicts
from longrein.session.session import Session
lazy from longrein.session.browsing import held

# Each lost window costs a person another login.
MAX_WINDOWS = 5


async def run(session: Session) -> e.Step:
    if not importlib.util.find_spec("playwright"):
        raise Fault("The browser runner needs an extra: install `longrein[browser]`.")
    step: e.Step | None = None
    try:
        if not session.contract.role.hosts:
            return e.Ended("denied", "The task may reach no site. Name it with --allow-host, or in the role's `hosts`.")
        if not session.view(Calls).starts:
            await held.window_of(session)  # Before any request: no money is spent on a task that cannot work.
        given = session.contract.input
        step = await (_saved(session) if isinstance(given, dict) and "steps" in given else agent.run(session))
        return step
    finally:
        # The window stays for a person, and for a model that verification may send back to work.
        if not isinstance(step, e.Asked | e.Waiting | e.Proposed):
            await held.let_go(session)


async def _saved(session: Session) -> e.Step:
    saved = convert(session.contract.input, s.Saved, "The saved steps")
    if saved.goal.split() != session.contract.goal.split():
        raise Problem("Saved steps cannot take a new goal; change their file, and run that.")
    if returned := session.view(Verdicts).returned:
        return returned[-1].final()
    sent: list[int] = []
    for attempt in range(1, MAX_WINDOWS + 1):
        places = _remaining(saved.steps, sent)
        arguments = msgspec.json.encode({"steps": [saved.steps[place] for place in places]}).decode()
        ended = await session.gate.call(e.Call(f"s{attempt}", "steps", arguments))
        if not isinstance(ended, e.CallEnded):
            return ended
        if ended.status == "ok":
            summary = f"Performed {len(places)} saved steps."
            return e.Proposed(saved.outcome, summary, _extracts(session) or None)
        if ended.status != "interrupted":
            return e.Proposed("denied" if ended.status == "refused" else "gave_up", _failure(session, ended, places))
        sent += [places[step_number(send.call) - 1] for send in session.view(Sends).within(ended.call)]
    return e.Ended("error", f"The browser's window was lost {MAX_WINDOWS} times.", "environment")


def _failure(session: Session, ended: e.CallEnded, places: list[int]) -> str:
    results = session.view(Calls).ended
    for number, place in enumerate(places, 1):
        if (step := results.get(f"{ended.call}.{number}")) and step.status != "ok":
            return f"Step {place + 1} ({step.verb}) failed. {step.text}"
    return ended.text


def _remaining(steps: list[s.Step], sent: list[int]) -> list[int]:
    """Which steps a new window takes: the login again, then those from the first address after the last change."""
    places = range(len(steps))
    if not sent:
        return list(places)
    login = max((place + 1 for place in places[: min(sent)] if isinstance(steps[place], s.HandOver)), default=0)
    rest = itertools.dropwhile(lambda place: not isinstance(steps[place], s.Open | s.Prove), places[max(sent) + 1 :])
    return [*places[:login], *rest]


def _extracts(session: Session) -> list[Any]:
    ended = session.view(Calls).ended.values()
    return [call.text for call in ended if call.verb == "browser.extract" and call.status == "ok"]
