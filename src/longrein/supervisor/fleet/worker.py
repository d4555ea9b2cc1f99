"""A worker: admits tasks of its pool while it has room, and conducts the sessions that Temporal brings it."""

import asyncio
import dataclasses
import logging
import os
import signal
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

import msgspec

from longrein.core.config import Config
from longrein.core.errors import Fault, StoreFault
from longrein.core.ports import Deliverable
from longrein.core.secrets import address
from longrein.core.task import Task
from longrein.session.journal import Journal
from longrein.settings import keys, secrets
from longrein.settings.places import Places
from longrein.store import Store
from longrein.store.postgres import Postgres
from longrein.supervisor import admission, claims, guard, wiring
from longrein.supervisor.connection import Key
from longrein.supervisor.fleet import temporal, tickets
from longrein.supervisor.fleet.mirror import Mirrored
from longrein.supervisor.fleet.shelf import Shelf
from longrein.supervisor.fleet.tickets import Ticket
from longrein.supervisor.holding import Holding, Known
from longrein.supervisor.keychain import Keychain
from longrein.supervisor.outbox import Outbox
from longrein.supervisor.schedules import Schedules

log = logging.getLogger(__name__)

# Announcements make things prompt. This finds what none announces: a time that has come, or one that was missed.
POLL_S = 1
# In a busy fleet there is always news, and one turn serves all that came meanwhile.
BETWEEN_TURNS_S = 0.02
STOPPING_POLL_S = 0.05
GUARD_EVERY_S = 60
# A parent wakes for each of its children, and need not read its whole ledger again on a worker that has it.
MAX_KNOWN = 100
# A worker that waits for the store sends no heartbeat. Afterwards it has this long to end its call and let go.
AFTER_AN_OUTAGE_S = 20


class Worker:
    def __init__(self, places: Places, config: Config, pool: str, slots: int) -> None:
        self._places, self._config, self._pool, self._slots = places, config, pool, slots
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self._store = Store.open(places)
        self._store.db.enlist(alone=False)
        self._queue = tickets.open_pool(self._store, pool)
        self._keychain, self._outbox = Keychain(), Outbox(self._store)
        self._schedules = Schedules(places, self._store)
        self._services = wiring.services(places, config, self._store, _durable, self._keychain)
        self._running: dict[Ticket, Holding | None] = {}
        self._known: dict[str, Known] = {}
        self._wake, self._signals = asyncio.Event(), 0

    async def serve(self) -> None:
        """Returns once it was told to stop, and has let go of every task."""
        assert self._config.store and self._config.temporal
        self._temporal = await temporal.Temporal.connect(self._config.temporal, self.name)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._signalled)
        news = Postgres(self._config.store)
        chores = [
            asyncio.create_task(_persist(lambda: self._listen(news))),
            asyncio.create_task(_persist(self._guard)),
        ]
        async with self._temporal.worker(self._queue, self._slots, self._session):
            log.info("%s serves the pool %s.", self.name, self._pool)
            await _persist(self._turn, until=lambda: bool(self._signals))
            log.info("Stopping at the next checkpoint. Another signal stops at once.")
        for chore in chores:
            chore.cancel()
        await self._outbox.close()
        await self._services.transport.close()

    def _signalled(self) -> None:
        self._signals += 1
        self._wake.set()

    async def _turn(self) -> None:
        store, config = self._store, self._config
        self._wake.clear()
        claims.wake_due(store)
        claims.expire(store, alive={ticket.task for ticket in self._running})
        self._outbox.tick(config)
        self._schedules.start_due(lambda schedule: os.path.isdir(schedule.folder))
        if not admission.shortage(self._places, config):
            tickets.issue(store, config, self._pool, self._slots - len(self._running))
        due = tickets.to_send(store, config, self._pool)
        await asyncio.gather(*(self._temporal.send(self._queue, ticket) for ticket in due))
        await asyncio.sleep(BETWEEN_TURNS_S)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._wake.wait(), POLL_S)

    async def _listen(self, db: Postgres) -> None:
        if tasks := await asyncio.to_thread(db.news, POLL_S):
            self._wake.set()
        for ticket, holding in self._running.items():
            if holding and ticket.task in tasks:
                holding.look()

    async def _guard(self) -> None:
        await asyncio.sleep(GUARD_EVERY_S)
        found = guard.of_store(self._places, self._store, self._config, supervised=True)
        for alarm in guard.of_machine(self._places, self._config) + found:
            self._outbox.alarm(alarm.id(self._store.db.now()), alarm.message)

    async def _session(self, ticket: Ticket, again: bool) -> None:
        """One activity. If it raises, Temporal delivers the ticket again."""
        if trouble := admission.shortage(self._places, self._config):
            raise Fault(trouble)
        if not (task := tickets.take(self._store, self._config, ticket, self.name)):
            if again and time.monotonic() < cast(Postgres, self._store.db).back_at + AFTER_AN_OUTAGE_S:
                raise Fault("The store was away, and its holder may only have been waiting for it.")
            if again:
                tickets.lapse(self._store, ticket)
            return
        self._running[ticket] = None
        job = asyncio.create_task(self._conduct(ticket, task))
        try:
            await self._attend(ticket, job)
        finally:
            del self._running[ticket]
            if not any(other and other.session.task.root == task.root for other in self._running.values()):
                self._keychain.forget(task.root)
            self._wake.set()

    async def _attend(self, ticket: Ticket, job: asyncio.Task[None]) -> None:
        """Tells Temporal that the session lives, and the session when to stop, until it is over."""
        disowned, stopping = False, False
        while not job.done():
            temporal.heartbeat()
            if holding := self._running[ticket]:
                if holding.must_stop or self._signals > 1:
                    holding.interrupt()
                elif disowned or self._signals:
                    holding.drain()
                stopping = holding.must_stop or disowned or bool(self._signals)
            try:
                await asyncio.wait([job], timeout=STOPPING_POLL_S if stopping else POLL_S)
            except asyncio.CancelledError:
                # Temporal has given up on this delivery, or was away too long. The store says who holds the task.
                disowned = True
        job.result()

    async def _conduct(self, ticket: Ticket, task: Task) -> None:
        store, depot = self._store, self._store.depot
        assert depot
        # The submitter's PATH names the folders of another machine.
        contract = msgspec.structs.replace(store.contract(task), path=os.environ.get("PATH", os.defpath))
        trees = (contract.snapshot.tree, task.base, task.tree)
        # The session meets the same fault when it reads the tree, and ends the task with it.
        with suppress(Fault):
            await asyncio.to_thread(depot.fetch, task.project, *trees)
        for name, value in secrets.from_environment(self._config).items():
            self._keychain.add(Key(task.root, address(name), value))
        for model in contract.keyed:  # Known from the start, so that each is redacted from the start.
            if key := keys.from_environment(self._config, model):
                self._keychain.add(Key(task.root, keys.address(model), key))
        shelf = Shelf(depot, task.root, store.db.name)

        def deliverable(kind: str, token: str) -> Deliverable:
            return Mirrored(self._places, depot, kind, token) if contract.destination else shelf

        services = dataclasses.replace(self._services, deliverable=deliverable)
        known = self._known.pop(task.id, None) or (Journal(store, task), contract)
        self._running[ticket] = holding = Holding(services, task, known)
        await holding.job
        if holding.session.task.state == "waiting":
            self._known = dict([*self._known.items(), (task.id, known)][-MAX_KNOWN:])


async def _durable() -> None:
    """In PostgreSQL, whatever was recorded has been committed."""


async def _persist(step: Callable[[], Awaitable[None]], until: Callable[[], bool] = lambda: False) -> None:
    """Repeats a step, also while the store or Temporal is away."""
    while not until():
        try:
            await step()
        except (Fault, StoreFault) as fault:
            log.warning("%s", fault)
            await asyncio.sleep(POLL_S)
