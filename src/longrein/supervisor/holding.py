"""Conducts one session under its claim. This is all that a machine does for a task, wherever it was admitted."""

import asyncio
import logging

from longrein.core.contract import Contract
from longrein.core.errors import StaleClaim
from longrein.core.task import Task
from longrein.session.conduct import conduct
from longrein.session.journal import Journal
from longrein.session.services import Services
from longrein.session.session import Session
from longrein.supervisor import claims

log = logging.getLogger(__name__)

# Two renewals can be late before a claim is.
RENEWALS_PER_TERM = 3

# What a session has read of its task, which the task's next session here need not read again.
Known = tuple[Journal, Contract]


class Holding:
    def __init__(self, services: Services, claimed: Task, known: Known | None = None) -> None:
        """Starts at once. `job` ends when the claim has been given up or lost, and fails only if the store does."""
        self.known = journal, contract = known or (Journal(services.store, claimed), services.store.contract(claimed))
        journal.begin(claimed)
        self.session = Session(services, journal, contract)
        self._claimed, self._lost = claimed, False
        self.job = asyncio.create_task(self._conduct())

    @property
    def must_stop(self) -> bool:
        return self._lost or bool(self.session.task.stop)

    def interrupt(self) -> None:
        """Does nothing while an outside effect is under way, so ask again until the job is done."""
        if self.session.interruptible:
            self.session.interruptible = False
            self.job.cancel()

    async def _conduct(self) -> None:
        renewing = asyncio.create_task(self._renew())
        try:
            await conduct(self.session)
        except StaleClaim as error:
            log.warning("%s", error)
        finally:
            renewing.cancel()

    async def _renew(self) -> None:
        session = self.session
        while not self._lost:
            term_s = session.services.config.claim_term_s
            await asyncio.sleep(term_s / RENEWALS_PER_TERM)
            try:
                claims.renew(session.store, self._claimed, term_s)
                session.record()  # Its time so far now counts against the budget, even if it crashes.
            except StaleClaim:
                self._lost = True
            if self.must_stop:
                self.interrupt()
