"""Connects names in roles and contracts to the runners, verbs and deliverables that they stand for."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable
from functools import cache, partial
from types import ModuleType

from longrein import runners, verbs
from longrein.core.config import Config
from longrein.core.ports import Deliverable
from longrein.core.role import lists
from longrein.outbound.branch import Branch
from longrein.outbound.remote import PullRequest, Push
from longrein.providers.transport import Transport
from longrein.session import user_verb
from longrein.session.services import Runner, Services
from longrein.session.session import Session
from longrein.session.verb import Verb
from longrein.settings import extensions
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor.keychain import Keychain

# Each is made with the token for its destination, if that has one.
DELIVERABLES: dict[str, Callable[[Places, str], Deliverable]] = {
    "branch": lambda places, _: Branch(places),
    "push": Push,
    "pull_request": PullRequest,
}


def services(
    places: Places, config: Config, store: Store, durable: Callable[[], Awaitable[None]], keychain: Keychain
) -> Services:
    wired = Services(
        places,
        config,
        store,
        durable,
        Transport(),
        key=lambda task, model: keychain.for_model(wired.config, task, model),
        reject_key=keychain.reject,
        given=keychain.given,
        runner=runner,
        verbs=held_verbs,
        deliverable=partial(_deliverable, places),
    )
    return wired


@cache
def runner(name: str) -> Runner:
    known = [module.name for module in pkgutil.iter_modules(runners.__path__)]
    run: Runner = (
        importlib.import_module(f"{runners.__name__}.{name}").run
        if name in known
        else extensions.load("runner", name, known)
    )
    return run


async def held_verbs(session: Session) -> dict[str, Verb]:
    """The verbs that the role lists, in its order."""
    offered = {verb.name: verb for module in verb_modules() for verb in vars(module).values() if isinstance(verb, Verb)}
    for module in verb_modules():
        if provide := getattr(module, "provide", None):
            offered |= {verb.name: verb for verb in await provide(session)}
    held: dict[str, Verb] = {}
    for entry in session.contract.role.verbs:
        found = {name: verb for name, verb in offered.items() if lists([entry], name)}
        held |= found or user_verb.installed(entry, offered)
    return held


@cache
def verb_modules() -> list[ModuleType]:
    return [importlib.import_module(f"{verbs.__name__}.{found.name}") for found in pkgutil.iter_modules(verbs.__path__)]


def _deliverable(places: Places, kind: str, token: str) -> Deliverable:
    return DELIVERABLES[kind](places, token)
