"""Asks a model on a session's behalf: within the budget, with its key, and parking when the provider cannot answer."""

import random
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

import msgspec

from longrein.core import events as e
from longrein.core import images
from longrein.core.config import ProviderConfig
from longrein.core.contract import Model
from longrein.core.ports import VerbSchema
from longrein.environment import machine
from longrein.providers import prices
from longrein.providers.failures import Failure
from longrein.session import budget
from longrein.session.session import Session
from longrein.settings import keys
from longrein.store import queue
from longrein.store.queue import Hold

FIRST_WAIT_S, LONGEST_WAIT_S = 0.5, 300
# With the waits above, about eight hours: a night's outage is survived, and a wrong address is not retried for ever.
MAX_FAILURES = 100
# One request may fail for reasons of its own, so others are held back no longer than this unless the provider says so.
LONGEST_HOLD_S = 30
# A limit may be raised sooner than the provider said, and nothing else would end the wait.
LONGEST_RETRY_AFTER_S = 3600
# A change of model costs the prompt cache and a new conversation, so a short trouble is waited out.
TRIES_FOR_A_MODEL, WORTH_A_FALLBACK_S = 3, 60
# For reserving: few tokens are shorter than this, and few replies longer.
BYTES_PER_TOKEN, OUTPUT_TOKENS = 3, 32_000
# With this little of the disk's reserve left, calls would fail, and a model be paid to wonder why.
FULL_DISK_MARGIN = 0.1


class Request(NamedTuple):
    model: Model
    system: str
    verbs: list[VerbSchema]
    items: list[Any]
    # Its reply is paid for but joins no conversation, and any Failure goes back to the caller.
    aside: bool = False
    # Given the key, sends a request that another agent wrote, in place of the one above.
    send: Callable[[str], Awaitable[e.Replied | Failure]] | None = None


class Attempts:
    def __init__(self) -> None:
        self.calls = 0
        self.model: str | None = None
        # Since the last reply, and since the last change of model.
        self.failures = self.tries = 0
        # The models that cannot answer until a person has done something.
        self.out: set[str] = set()

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Replied():
                self.calls, self.failures, self.tries = self.calls + len(event.calls), 0, 0
            case e.Unserved():
                self.model, self.failures = event.then or self.model, self.failures + 1
                self.tries = 0 if event.then else self.tries + 1
                self.out |= {event.model} if event.lasting else set()
            case e.Asked(topic="provider"):
                self.out = set()


def current(session: Session) -> Model:
    """The model that the session should be using now."""
    name = session.view(Attempts).model
    return session.contract.models[name] if name else session.contract.fallbacks[0]


async def ask(session: Session, request: Request) -> e.Replied | Failure | e.Step:
    """A reply is recorded before it is returned. A Failure is one that only a different request can cure."""
    model, db = request.model, session.store.db
    if trouble := machine.short_of_disk(session.services.places, session.services.config, FULL_DISK_MARGIN):
        return e.Waiting(trouble, db.now())  # Back to the queue, where admission holds it until there is room.
    key = await session.services.key(session.task, model)
    if model.needs_key and not key:
        return _lasting(session, model, keys.missing(session.services.config, model))
    async with budget.reserved(session, lambda: _at_most(request)) as step:
        if step:
            return step
        hold = queue.holds(db).get(keys.address(model))
        if hold and hold.until > db.now():
            return _held_back(session, model, hold)
        reply = await _send(session, request, key or "")
    if key and isinstance(reply, Failure) and reply.kind in ("bad_key", "no_funds"):
        session.services.reject_key(session.task, key, reply.kind == "bad_key")
    if hold and isinstance(reply, e.Replied):
        with db.transaction():
            db.run("lift_hold", address=keys.address(model), now=db.now())
    return reply if isinstance(reply, e.Replied) or request.aside else _failed(session, model, reply)


async def _send(session: Session, request: Request, key: str) -> e.Replied | Failure:
    model, services = request.model, session.services
    idle_s = services.config.providers.get(model.provider, ProviderConfig()).idle_timeout_s
    await session.durable()  # What a model has been told is never lost, so no earlier turn is bought again.
    if request.send:
        reply = await request.send(key)
    else:
        reply = await services.transport.complete(model, key, request.system, request.verbs, request.items, idle_s)
    if isinstance(reply, e.Replied):
        numbered = enumerate(() if request.aside else reply.calls, session.view(Attempts).calls + 1)
        calls = tuple(msgspec.structs.replace(call, id=f"c{n}") for n, call in numbered)
        reply = msgspec.structs.replace(reply, calls=calls, aside=request.aside)
        session.record(reply)
    return reply


def _at_most(request: Request) -> e.Usage:
    sent = msgspec.json.encode((request.system, request.verbs, request.items))
    most = e.Usage(images.tokens_in(sent, BYTES_PER_TOKEN), request.model.config.output_tokens or OUTPUT_TOKENS)
    return msgspec.structs.replace(most, usd=prices.cost(request.model, most))


def _failed(session: Session, model: Model, failure: Failure) -> Failure | e.Step:
    match failure.kind:
        case "bad_key":
            return _lasting(session, model, f"{model.provider} rejected the key ({failure.message}).")
        case "no_funds":
            return _lasting(session, model, f"{model.provider} says that the account is empty ({failure.message}).")
        case "rejected" if failure.message.startswith("HTTP 404") and _fallback(session, model):
            return _lasting(session, model, f"{model.provider} has no such model ({failure.message}).")
        case "passing" | "rate_limit":
            return _passing(session, model, failure)
    return failure


def _passing(session: Session, model: Model, failure: Failure) -> e.Step:
    attempts, db, reason = session.view(Attempts), session.store.db, f"{model.provider}: {failure.message}"
    if attempts.failures >= MAX_FAILURES:
        return e.Ended("error", f"{model.provider} never answered: {failure.message}", "model")
    with db.transaction():
        now, address = db.now(), keys.address(model)
        hold = queue.holds(db).get(address, Hold())
        # Requests that were under way together fail together, and count as one.
        failures = hold.failures + (hold.until <= now)
        wait_s = min(failure.retry_after or _backoff(failures - 1, LONGEST_HOLD_S), LONGEST_RETRY_AFTER_S)
        held_until = max(hold.until, now + wait_s)
        db.run("hold", address=address, until=held_until, failures=failures, reason=reason)
        until = (
            held_until if failure.retry_after else max(held_until, now + _backoff(attempts.failures, LONGEST_WAIT_S))
        )
        worn_out = attempts.tries + 1 >= TRIES_FOR_A_MODEL or (failure.retry_after or 0) > WORTH_A_FALLBACK_S
        other = _fallback(session, model) if worn_out else None
        session.record(e.Unserved(model.name, failure.message, then=other))
    return _fall_back(session, other, reason) if other else e.Waiting(reason, until)


def _held_back(session: Session, model: Model, hold: Hold) -> e.Waiting:
    now, holds = session.store.db.now(), queue.holds(session.store.db)
    if hold.until - now > WORTH_A_FALLBACK_S:
        for other in _others(session, model):
            if holds.get(keys.address(other), Hold()).until - now <= WORTH_A_FALLBACK_S:
                session.record(e.Unserved(model.name, hold.reason, then=other.name))
                return _fall_back(session, other.name, hold.reason)
    return e.Waiting(f"Held back with the provider's other tasks. {hold.reason}", hold.until)


def _lasting(session: Session, model: Model, trouble: str) -> e.Step:
    if not (asked := session.ask_to_try_again("provider", trouble)):
        return e.Ended("error", trouble, "model")
    other = _fallback(session, model)
    session.record(e.Unserved(model.name, trouble, lasting=True, then=other))
    return _fall_back(session, other, trouble) if other else asked


def _others(session: Session, model: Model) -> list[Model]:
    """The role's models that are worth a try after this one. After the last comes the first again."""
    models, out = session.contract.fallbacks, session.view(Attempts).out
    at = next((at for at, other in enumerate(models) if other.name == model.name), 0)
    return [other for other in models[at + 1 :] + models[:at] if other.name not in {*out, model.name}]


def _fallback(session: Session, model: Model) -> str | None:
    return next((other.name for other in _others(session, model)), None)


def _fall_back(session: Session, name: str, reason: str) -> e.Waiting:
    return e.Waiting(f"Going on with {name}. {reason}", session.store.db.now())


def _backoff(failures: int, longest_s: float) -> float:
    return min(FIRST_WAIT_S * 2.0 ** min(failures, 20), longest_s) * random.uniform(0.75, 1)
