"""What every session of one process shares."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from longrein.core.config import Config
from longrein.core.contract import Model
from longrein.core.events import Step
from longrein.core.ports import Deliverable
from longrein.core.task import Task
from longrein.providers.transport import Transport
from longrein.settings.places import Places
from longrein.store import Store
lazy from longrein.session.session import Session
lazy from longrein.session.verb import Verb

# A runner drives a session. It is started again whenever there is news, so it must find its place from the ledger.
type Runner = Callable[[Session], Awaitable[Step]]


@dataclass
class Services:
    places: Places
    config: Config
    store: Store
    # Returns when everything recorded so far is on disk.
    durable: Callable[[], Awaitable[None]]
    transport: Transport
    key: Callable[[Task, Model], Awaitable[str | None]]
    # Told of a key that its provider turned down, and whether as invalid.
    reject_key: Callable[[Task, str, bool], None]
    # What the task's submitter handed over under this address.
    given: Callable[[Task, str], str | None]
    runner: Callable[[str], Runner]
    # The verbs that a session's role holds, by name.
    verbs: Callable[[Session], Awaitable[Mapping[str, Verb]]]
    # By its kind, and the token for its destination if that has one.
    deliverable: Callable[[str, str], Deliverable]
    # Makes the supervisor look at the store, after something in its own process has queued a task.
    wake: Callable[[], None] = lambda: None
