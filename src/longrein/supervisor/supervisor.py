"""The loop of one machine: wake what is due, stop what was asked to stop, and fill the free slots."""

import asyncio
import logging
import os
import socket
import time
from contextlib import suppress
from functools import partial

from longrein.core.errors import Problem, StoreFault
from longrein.core.lifecycle import NEEDS_A_PERSON
from longrein.core.task import Task
from longrein.settings.config import user_config
from longrein.settings.places import Places
from longrein.store import Store, queue
from longrein.store.commits import GroupCommit
from longrein.supervisor import admission, claims, guard, wiring
from longrein.supervisor.awake import Awake
from longrein.supervisor.connection import Knock, keeper_lives
from longrein.supervisor.door import Door
from longrein.supervisor.holding import Holding, Known
from longrein.supervisor.keeper import Keeper
from longrein.supervisor.keychain import Keychain
from longrein.supervisor.outbox import Outbox
from longrein.supervisor.probation import Probation
from longrein.supervisor.schedules import Schedules

log = logging.getLogger(__name__)

# Long enough that a script's next `run` finds it up.
LINGER_S = 5
# Timers stand still while a laptop sleeps, and a client may die between its write and its knock.
LONGEST_SLEEP_S = 30
# Nothing announces that a disk has room again, or that a day has ended.
QUEUE_POLL_S = 1
SHORT_POLL_S = 0.05
# Each session's end wakes the loop. It fills the slot at once, and sees to all else no more often than this.
ROUND_S = 0.1
GUARD_EVERY_S = 60
HANDOVER_TIMEOUT_S = 10


class Supervisor:
    def __init__(self, places: Places, *, stay: bool) -> None:
        self.places, self.store, self.keychain = places, Store.open(places), Keychain()
        self._wake = asyncio.Event()
        self.door = Door(self._knocked, self._wake.set)
        self.running: dict[str, Holding] = {}
        commits = GroupCommit(self.store.db, self._committed, self._fail)
        self.services = wiring.services(places, user_config(places), self.store, commits.durable, self.keychain)
        self.outbox, self.schedules = Outbox(self.store), Schedules(places, self.store)
        self._keeper, self._awake, self._probation = Keeper(places, wanted=not stay), Awake(), Probation(())
        self._holder = f"{socket.gethostname()}:{os.getpid()}"
        # Of tasks that will soon be back, such as a parent that wakes for each of its children.
        self._known: dict[str, Known] = {}
        self._alarms: dict[str, guard.Alarm] = {}
        self.services.wake = self._wake.set
        self.store.on_stop_asked = lambda: asyncio.get_running_loop().call_soon(self._knocked, Knock())
        self._stay, self._stopping, self._has_news, self._short = stay, False, False, False
        self._failure: BaseException | None = None
        self._busy_at = time.monotonic()
        self._round_at, self._guard_at = self._busy_at, self._busy_at + GUARD_EVERY_S
        # A task that started before the last supervisor's keeper had brought its key would park for want of it.
        self._admit_at = self._busy_at + HANDOVER_TIMEOUT_S * keeper_lives(places)

    async def serve(self) -> None:
        """Returns when it is stopped, or has no work left. Only one may serve a store at a time."""
        self._keeper.ensure()
        try:
            self.store.db.enlist(alone=True)
            # This process holds the store's lock, so whoever held these claims is certainly dead.
            lapsed = claims.lapse(self.store, self.store.select("claimed"), "Its supervisor stopped unexpectedly.")
            self._probation = Probation(lapsed)
            while not self._failure and not self._finished():
                self._wake.clear()
                alarm = asyncio.get_running_loop().call_later(self._turn(), self._wake.set)
                await self._wake.wait()
                alarm.cancel()
            self.door.shut = True
            if self._failure:
                raise self._failure
            await self.outbox.close()
            await self.services.durable()
            self._keeper.dismiss()
        except BaseException:
            self._keeper.faulted()
            raise
        finally:
            self._awake.close()
            await self.services.transport.close()

    def stop(self) -> None:
        self._stopping = True
        self._wake.set()

    def _turn(self) -> float:
        """Returns the seconds until the next, if nothing happens meanwhile."""
        for holding in self.running.values():
            if self._stopping or holding.must_stop:
                holding.interrupt()
        if (early_s := self._round_at - time.monotonic()) > 0:
            self._admit()
            return early_s
        self._round()
        self._round_at = time.monotonic() + ROUND_S
        return self._sleep_s()

    def _round(self) -> None:
        claims.wake_due(self.store)
        # After a laptop's sleep its own claims are past their term, and none the worse for it.
        claims.expire(self.store, alive=self.running)
        self.outbox.tick(self.services.config)
        self._short = bool(admission.shortage(self.places, self.services.config))
        self._admit()
        if self._may_start:
            self.schedules.start_due()
        self._keeper.ensure()
        self._awake.tick(self.services.config, busy=bool(self.running))
        if time.monotonic() >= self._guard_at:
            self._guard_at = time.monotonic() + GUARD_EVERY_S
            self._guard()
            self._forget_ended()

    def _finished(self) -> bool:
        if self._stopping:
            return not self.running
        if self._needed():
            self._busy_at = time.monotonic()
        return time.monotonic() - self._busy_at >= LINGER_S

    def _needed(self) -> bool:
        if self._stay or self.door.visitors or self.running:
            return True
        return bool(self.store.db.run("any_open") or self.outbox.pending or self.schedules.next_due())

    def _sleep_s(self) -> float:
        stopping = any(holding.must_stop for holding in self.running.values())
        if stopping or not self._may_start or self._probation.watching(self.running):
            return SHORT_POLL_S
        if queue.heads(self.store.db) or self.outbox.pending:
            longest: float = QUEUE_POLL_S
        else:
            longest = LONGEST_SLEEP_S if self._needed() else LINGER_S
        times = filter(None, (self.store.db.run("next_wake")[0][0], self.schedules.next_due()))
        return min([longest, *(max(0, due - self.store.db.now()) for due in times)])

    @property
    def _may_start(self) -> bool:
        return not self._stopping and time.monotonic() >= self._admit_at

    def _admit(self) -> None:
        config = self.services.config
        if not self._may_start or self._short or len(self.running) >= config.slots:
            return
        # The lock is not taken only to find that there is nothing to do.
        if self._probation.watching(self.running) or not (self.store.db.uncommitted or queue.heads(self.store.db)):
            return
        with self.store.db.transaction():
            claimed = self._claim_suspect() or list(admission.admit(self.store, config, self._holder))
        for task in claimed:
            self.running[task.id] = holding = Holding(self.services, task, self._known.pop(task.id, None))
            holding.job.add_done_callback(partial(self._let_go, holding))

    def _claim_suspect(self) -> list[Task]:
        while id := self._probation.next():
            if self.store.get(id).state == "queued":
                return [claims.claim(self.store, id, self._holder, self.services.config.claim_term_s)]
        return []

    def _let_go(self, holding: Holding, job: asyncio.Task[None]) -> None:
        if not job.cancelled() and (error := job.exception()):
            self._fail(error)
        task = holding.session.task
        if self.running.get(task.id) is holding:
            del self.running[task.id]
            if task.state in ("waiting", "queued"):
                self._known[task.id] = holding.known
        if task.ended and not task.parent:
            self._forget(task.id)
        if (task.ended and not task.parent) or task.state in NEEDS_A_PERSON:
            self._has_news = True
            if not self.store.db.uncommitted:
                self._committed()
        self._wake.set()

    def _guard(self) -> None:
        """Tells of each alarm once, when it begins."""
        config = self.services.config
        found = guard.of_machine(self.places, config) + guard.of_store(self.places, self.store, config, supervised=True)
        before, self._alarms = self._alarms, {alarm.subject: alarm for alarm in found}
        for key in self._alarms.keys() - before.keys():
            log.warning("Alarm: %s", self._alarms[key].message)
            self.outbox.alarm(self._alarms[key].id(self.store.db.now()), self._alarms[key].message)

    def _forget_ended(self) -> None:
        """A task that is cancelled while it is parked ends without passing through here."""
        for id in self.keychain.roots | self._known.keys():
            if self.store.db.run("has_ended", id=id):
                self._forget(id)

    def _forget(self, id: str) -> None:
        self._known.pop(id, None)
        self.keychain.forget(id)
        self._keeper.forget(id)

    def _knocked(self, knock: Knock) -> None:
        if knock.spare:
            knock = Knock(tuple(filter(self.keychain.lacks, knock.keys)))
        for key in knock.keys:
            self.keychain.add(key)
        self._keeper.remember(knock)
        self.schedules.remember(knock.keys)
        self._stay |= knock.stay
        self._stopping |= knock.stop
        if knock.handover:
            self._admit_at = 0
        with suppress(Problem):  # The client that knocks has read the same file, and says what is wrong with it.
            if (config := user_config(self.places)) != self.services.config:
                self.services.config, self._round_at = config, 0
        try:
            for holding in self.running.values():
                holding.session.journal.refresh()
        except StoreFault as fault:
            self._fail(fault)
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
