"""Conducts one session under its claim. This is all that a machine does for a task, wherever it was admitted."""

import asyncio
import logging
from collections.abc import Callable

from longrein.core.contract import Contract
from longrein.core.errors import StaleClaim, StoreFault
from longrein.core.events import CallEnded, Entry
from longrein.core.task import Task
from longrein.session.conduct import conduct
from longrein.session.journal import Journal
from longrein.session.progress import Calls
from longrein.session.services import Services
from longrein.session.session import Session
from longrein.supervisor import claims

log = logging.getLogger(__name__)

# Two renewals can be late before a claim is.
RENEWALS_PER_TERM = 3

# What a session has read of its task, which the task's next session here need not read again.
Known = tuple[Journal, Contract]


class _Checkpoints:
    """Calls back at the session's first pause after each call."""

    def __init__(self) -> None:
        self.then: Callable[[], None] | None = None

    def apply(self, entry: Entry) -> None:
        if self.then and isinstance(entry.event, CallEnded):
            asyncio.get_running_loop().call_soon(self.then)


class Holding:
    def __init__(self, services: Services, claimed: Task, known: Known | None = None) -> None:
        """Starts at once. `job` ends when the claim has been given up or lost, and fails only if the store does."""
        self.known = journal, contract = known or (Journal(services.store, claimed), services.store.contract(claimed))
        journal.begin(claimed)
        self.session = Session(services, journal, contract)
        self._claimed, self._lost = claimed, False
        self.job = asyncio.create_task(self._conduct(returning=bool(known)))

    @property
    def must_stop(self) -> bool:
        return self._lost or bool(self.session.task.stop)

    def interrupt(self) -> None:
        """Does nothing while an outside effect is under way, so ask again until the job is done."""
        if self.session.interruptible:
            self.session.interruptible = False
            self.job.cancel()

    def drain(self) -> None:
        """Interrupts as soon as no call is under way, so that none is rolled back."""
        self.session.view(_Checkpoints).then = self.drain
        calls = self.session.view(Calls)
        if calls.starts.keys() <= calls.ended.keys():
            self.interrupt()

    def look(self) -> None:
        """Reads what others have written of the task, and stops if that calls for it."""
        self.session.journal.refresh()
        self._lost |= self.session.task.epoch != self._claimed.epoch or not self.session.task.holder
        if self.must_stop:
            self.interrupt()

    async def _conduct(self, *, returning: bool) -> None:
        self._renew_later()
        try:
            if not returning:
                # All that a task rests on is on disk before it starts, and so is the claim that a crash is blamed on.
                await self.session.durable()
            await conduct(self.session)
        except StaleClaim as error:
            log.warning("%s", error)
        finally:
            self._renewal.cancel()
            self.session.forget()

    def _renew_later(self) -> None:
        term_s = self.session.services.config.claim_term_s
        self._renewal = asyncio.get_running_loop().call_later(term_s / RENEWALS_PER_TERM, self._renew, term_s)

    def _renew(self, term_s: float) -> None:
        try:
            claims.renew(self.session.store, self._claimed, term_s)
            self.session.record()  # Its time so far now counts against the budget, even if it crashes.
        except StaleClaim:
            self._lost = True
        except StoreFault as fault:
            log.warning("%s", fault)  # The next renewal may still be in time.
        if self.must_stop:
            self.interrupt()
        if not self._lost:
            self._renew_later()
