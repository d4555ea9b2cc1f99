"""Keeps the ledger abreast of an agent whose own tools pass no gate, and knows when it has to be stopped."""

import asyncio
from collections.abc import Awaitable

from longrein.core import events as e
from longrein.runners.acp.dialogue import Dialogue
from longrein.session.session import Session
from longrein.session.verb import Result


class Watch:
    def __init__(self, session: Session) -> None:
        self._session = session
        # What the runner returns, once that is known.
        self.step: e.Step | None = None
        self.failure: BaseException | None = None
        # What the provider said, if it turned the last request down.
        self.rejected: str | None = None
        # Set when the agent's turn must be cut short: for a step, a failure, or news.
        self.interrupt = asyncio.Event()
        # Held by whatever may take a checkpoint.
        self.workspace = asyncio.Lock()
        self._jobs: set[asyncio.Future[None]] = set()

    def stop(self, step: e.Step) -> None:
        """A proposal is in the ledger already, so it outranks a step that is not."""
        if not self.step or isinstance(step, e.Proposed):
            self.step = step
        self.interrupt.set()

    async def see_through(self, work: Awaitable[None]) -> None:
        """Does work that the agent set off, to its end even if the agent hangs up: a reply must still be paid for, and
        an effect not left half done. An error in it is the runner's, and is not lost in an answer to the agent."""
        job = asyncio.ensure_future(work)
        self._jobs.add(job)
        job.add_done_callback(self._ended)
        await asyncio.wait([job])

    async def settle(self) -> bool:
        """Takes a checkpoint, and says whether the agent may go on with its turn."""
        session = self._session
        async with self.workspace:
            events = await session.checkpoint()
            if undone := Result("").after(events).remark:
                events.append(e.Told("undone", undone))
            if events:
                session.record(*events)
        session.journal.refresh()
        if session.view(Dialogue).news:
            self.interrupt.set()
        return not self.interrupt.is_set()

    async def close(self) -> None:
        self.interrupt.set()
        for job in self._jobs:
            job.cancel()
        await asyncio.gather(*self._jobs, return_exceptions=True)

    def _ended(self, job: asyncio.Future[None]) -> None:
        self._jobs.discard(job)
        if not job.cancelled() and (error := job.exception()):
            self.failure = self.failure or error
            self.interrupt.set()
