"""Asks a model on a session's behalf: within the budget, with its key, and parking when the provider cannot answer."""

import random
from typing import Any, NamedTuple

import msgspec

from longrein.core import events as e
from longrein.core.config import ProviderConfig
from longrein.core.contract import Model
from longrein.core.ports import VerbSchema
from longrein.providers.failures import Failure
from longrein.session import budget
from longrein.session.progress import Answers
from longrein.session.session import Session
from longrein.settings import keys

FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 300
# With the waits above, about eight hours: a night's outage is survived, and a wrong address is not retried for ever.
MAX_WAITS = 100


class Request(NamedTuple):
    model: Model
    system: str
    verbs: list[VerbSchema]
    items: list[Any]


class Attempts:
    def __init__(self) -> None:
        self.calls = 0
        self.waits = 0

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Replied():
                self.calls, self.waits = self.calls + len(event.calls), 0
            case e.Waiting() if event.until:
                self.waits += 1


def current(session: Session) -> Model:
    """The model that the session should be using now."""
    return session.contract.fallbacks[0]


async def ask(session: Session, request: Request) -> e.Replied | Failure | e.Step:
    """A reply is recorded before it is returned. A Failure is one that only a different request can cure."""
    model, services, attempts = request.model, session.services, session.view(Attempts)
    if step := budget.exhausted(session):
        return step
    key = await services.key(session.task, model)
    if model.needs_key and not key:
        return _for_a_person(session, keys.missing(services.config, model))
    idle_s = services.config.providers.get(model.provider, ProviderConfig()).idle_timeout_s
    reply = await services.transport.complete(model, key or "", request.system, request.verbs, request.items, idle_s)
    if isinstance(reply, e.Replied):
        calls = (msgspec.structs.replace(call, id=f"c{n}") for n, call in enumerate(reply.calls, attempts.calls + 1))
        reply = msgspec.structs.replace(reply, calls=tuple(calls))
        session.record(reply)
        return reply
    if reply.kind in ("bad_key", "no_funds"):
        trouble = "rejected the key" if reply.kind == "bad_key" else "says that the account is empty"
        return _for_a_person(session, f"{model.provider} {trouble} ({reply.message}).")
    if reply.kind not in ("passing", "rate_limit"):
        return reply
    if attempts.waits >= MAX_WAITS:
        return e.Ended("error", f"{model.provider} never answered: {reply.message}", "model")
    backoff = min(FIRST_WAIT_S * 2**attempts.waits, LONGEST_WAIT_S) * random.uniform(0.75, 1)
    return e.Waiting(f"{model.provider}: {reply.message}", session.store.db.now() + (reply.retry_after or backoff))


def _for_a_person(session: Session, trouble: str) -> e.Asked | e.Ended:
    earlier = session.view(Answers).about("provider")
    if earlier and not earlier[-1][1].approved:
        return e.Ended("error", trouble, "model")
    return session.request(f"provider/{len(earlier)}", "provider", f"{trouble} Approve to try again.")
