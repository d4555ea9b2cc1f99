"""Longrein runs AI agents that nobody is watching."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from longrein.client import Client as Client
    from longrein.client.asynchronous import AsyncClient as AsyncClient
    from longrein.core import events as events
    from longrein.core.errors import Fault as Fault
    from longrein.core.errors import Problem as Problem
    from longrein.core.task import Task as Task
    from longrein.session.session import Session as Session
    from longrein.session.user_verb import verb as verb
    from longrein.session.verb import Result as Result
    from longrein.session.verb import Use as Use
    from longrein.session.verification.user_check import Candidate as Candidate

_HOMES = {
    "AsyncClient": "client.asynchronous",
    "Candidate": "session.verification.user_check",
    "Client": "client",
    "Fault": "core.errors",
    "Problem": "core.errors",
    "Result": "session.verb",
    "Session": "session.session",
    "Task": "core.task",
    "Use": "session.verb",
    "events": "core",
    "verb": "session.user_verb",
}


def __getattr__(name: str) -> object:
    # Every command imports this package first, so it loads nothing until it is asked to.
    if name not in _HOMES:
        raise AttributeError(name)
    return getattr(__import__(f"{__name__}.{_HOMES[name]}", fromlist=[name]), name)
