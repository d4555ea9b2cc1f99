"""The supervisor's loop: wake what is due, stop what was asked to stop, and fill the free slots."""

import asyncio
import logging
import os
import socket
import time
from contextlib import suppress
from typing import NamedTuple

from longrein.core import events as e
from longrein.core.errors import Problem, StaleClaim
from longrein.core.task import Task
from longrein.session.conduct import conduct
from longrein.session.journal import Journal
from longrein.session.session import Session
from longrein.settings.config import user_config
from longrein.settings.places import Places
from longrein.store import Store
from longrein.store.commits import GroupCommit
from longrein.supervisor import wiring
from longrein.supervisor.connection import Knock
from longrein.supervisor.door import Door
from longrein.supervisor.keychain import Keychain

log = logging.getLogger(__name__)

# Long enough that a script's next `run` finds it up.
LINGER_S = 5
# Timers stand still while a laptop sleeps, and a client may die between its write and its knock.
LONGEST_SLEEP_S = 30
STOP_POLL_S = 0.05


class Running(NamedTuple):
    session: Session
    job: asyncio.Task[None]


class Supervisor:
    def __init__(self, places: Places, *, stay: bool) -> None:
        self.places, self.store, self.keychain = places, Store.open(places), Keychain()
        self.door = Door(self._knocked)
        self.running: dict[str, Running] = {}
        commits = GroupCommit(self.store.db, self._committed, self._fail)
        self.services = wiring.services(places, user_config(places), self.store, commits.durable, self.keychain)
        self._holder = f"{socket.gethostname()}:{os.getpid()}"
        # The ledgers of parents that are waiting for their children.
        self._journals: dict[str, Journal] = {}
        self._wake = asyncio.Event()
        self._stay, self._stopping, self._has_news = stay, False, False
        self._failure: BaseException | None = None
        self._busy_at = time.monotonic()

    async def serve(self) -> None:
        """Returns when it is stopped, or has no work left. Only one may serve a store at a time."""
        for task in self.store.select("claimed"):
            self.store.append(task.id, e.Moved("queued", "Its supervisor stopped unexpectedly."))
        try:
            while not self._failure and not self._finished():
                self._wake.clear()
                self._wake_due()
                self._interrupt()
                self._admit()
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._sleep_s()):
                        await self._wake.wait()
            await self.services.durable()
        finally:
            await self.services.transport.close()
        if self._failure:
            raise self._failure

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _finished(self) -> bool:
        if self._stopping:
            return not self.running
        if self._stay or self.door.visitors or self.store.db.run("any_open"):
            self._busy_at = time.monotonic()
        return time.monotonic() - self._busy_at >= LINGER_S

    def _sleep_s(self) -> float:
        if any(self._must_stop(session) for session, _ in self.running.values()):
            return STOP_POLL_S
        ((due,),) = self.store.db.run("next_wake")
        idle = not self._stay and not self.store.db.run("any_open")
        return min(LINGER_S if idle else LONGEST_SLEEP_S, max(0, due - self.store.db.now()) if due else LONGEST_SLEEP_S)

    def _wake_due(self) -> None:
        if not self.store.select("due", now=self.store.db.now()):
            return
        with self.store.db.transaction():
            for task in self.store.select("due", now=self.store.db.now()):
                self.store.append(task.id, _unanswered(task.request) if task.request else e.Moved("queued"))

    def _interrupt(self) -> None:
        for session, job in self.running.values():
            if self._must_stop(session) and session.interruptible:
                session.interruptible = False
                job.cancel()

    def _must_stop(self, session: Session) -> bool:
        return self._stopping or bool(session.task.stop)

    def _admit(self) -> None:
        free = self.services.config.slots - len(self.running)
        if self._stopping or free <= 0 or not self.store.in_state("queued", 1):
            return
        with self.store.db.transaction():
            for task in self.store.in_state("queued", free):
                self._start(self.store.append(task.id, e.Claimed(self._holder)))

    def _start(self, task: Task) -> None:
        journal = self._journals.pop(task.id, None) or Journal(self.store, task)
        journal.begin(task)
        session = Session(self.services, journal, self.store.contract(task))
        self.running[task.id] = Running(session, asyncio.create_task(self._conduct(session)))

    async def _conduct(self, session: Session) -> None:
        try:
            await conduct(session)
        except StaleClaim as error:
            log.warning("%s", error)
        except Exception as error:
            self._fail(error)
        task = session.task
        if task.state in ("waiting", "queued"):
            self._journals[task.id] = session.journal
        elif task.ended and not task.parent:
            self.keychain.forget(task.id)
        if self.running[task.id].session is session:
            del self.running[task.id]
        self._has_news |= not task.parent or task.state == "waiting_for_approval"
        self._wake.set()

    def _knocked(self, knock: Knock) -> None:
        for key in knock.keys:
            self.keychain.add(key)
        self._stay |= knock.stay
        self._stopping |= knock.stop
        with suppress(Problem):  # The client that knocks has read the same file, and says what is wrong with it.
            self.services.config = user_config(self.places)
        for session, _ in self.running.values():
            session.journal.refresh()
        self._busy_at = time.monotonic()
        self._wake.set()

    def _committed(self) -> None:
        if self._has_news:
            self._has_news = False
            self.door.announce()

    def _fail(self, error: BaseException) -> None:
        """What is in memory may now be ahead of the disk. The next supervisor starts from the disk."""
        self._failure = self._failure or error
        self._wake.set()


def _unanswered(request: e.Asked) -> e.Ended:
    summary = f"Nobody answered in time. {request.reason}"
    return e.Ended("error", summary, "budget") if request.topic == "budget" else e.Ended("denied", summary)
