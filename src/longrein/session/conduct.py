"""Takes a claimed task as far as it can go: run, verify, and round again, until it ends or parks."""

import asyncio
import logging
from collections.abc import Awaitable

from longrein.core import events as e
from longrein.core.errors import Fault, Problem, StaleClaim, StoreFault
from longrein.core.lifecycle import ENDINGS
from longrein.environment import machine
from longrein.session import budget
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verification import checks
from longrein.session.verification.verdict import verify
from longrein.store import ledger

log = logging.getLogger(__name__)


async def conduct(session: Session) -> None:
    """Cancelling this stops the session: as its task was asked to stop, or else to be resumed later."""
    try:
        with session.interruptions(allowed=True):
            last = await _within_its_time(session)
    except asyncio.CancelledError:
        last = None
    except StaleClaim, StoreFault:
        await session.close()
        raise
    except (Fault, Problem) as error:
        last = e.Ended("error", str(error), getattr(error, "cause", "environment"))
    except Exception as error:
        log.exception("Task %s met an error that nothing expected", session.task.id)
        said = f"{type(error).__name__}: {error}"
        last = e.Ended("error", f"Longrein met an error that it did not expect: {said}", "environment")
    if isinstance(last, e.Ended) and last.cause in ("environment", "not_delivered"):
        # On a full disk anything may fail, through no fault of the task's. It goes on when there is room.
        last = None if machine.short_of_disk(session.services.places, session.services.config) else last
    await _let_go(session, last)


async def _within_its_time(session: Session) -> e.Event | None:
    if not (timeout_s := session.contract.timeout_s):
        return await _work(session)
    try:
        async with asyncio.timeout(timeout_s - session.task.spend.seconds) as limit:
            return await _work(session)
    except TimeoutError:
        if not limit.expired():
            raise
        return e.Ended("error", f"It did not end within its {timeout_s:g} seconds.", "budget")


async def _work(session: Session) -> e.Event | None:
    """The event that ends this session; None if it only stopped."""
    if session.task.stop and not session.view(Verdicts).delivering:
        return None
    if step := await session.authority.admit():
        return step
    if not session.contract.checks:
        return await _rounds(session, None)
    baseline = asyncio.ensure_future(checks.baseline(session))
    rounds = asyncio.ensure_future(_rounds(session, baseline))
    try:
        # A check that cannot start makes the rest pointless, so its failure ends the work at once.
        done, _ = await asyncio.wait([baseline, rounds], return_when=asyncio.FIRST_COMPLETED)
        if baseline in done:
            baseline.result()
        if isinstance(last := await rounds, e.Waiting) and not last.until:
            await baseline  # A parent wakes for each child, and would begin these checks again every time.
        return last
    finally:
        for job in (baseline, rounds):
            job.cancel()
        await asyncio.gather(baseline, rounds, return_exceptions=True)


async def _rounds(session: Session, baseline: Awaitable[object] | None) -> e.Event | None:
    verdicts, runner = session.view(Verdicts), session.services.runner(session.contract.role.runner)
    while not session.task.stop or verdicts.delivering:
        session.journal.news = False
        step: e.Event | None = verdicts.proposal or await budget.in_time(session, runner)
        if isinstance(step, e.Ended | e.Asked | e.Waiting):
            ledger.written(step)  # Later, nothing could be recorded in its place.
        if isinstance(step, e.Ended) and ENDINGS[step.outcome].state == "completed":
            raise Fault("The runner tried to complete the task itself; only verification can.", "no_outcome")
        if isinstance(step, e.Proposed):
            if session.task.state != "verifying":
                session.record(e.Moved("verifying") if verdicts.proposal else step)
            step = await verify(session, verdicts.proposal, baseline) if verdicts.proposal else None
        if step and not isinstance(step, e.Returned):
            return step
        session.record(step or e.Moved("running"))
    return None


async def _let_go(session: Session, last: e.Event | None) -> None:
    """Keeps the work, leaves no process, and only then gives up the claim."""
    files = session.task.files
    try:
        try:
            if not last:
                session.journal.refresh()
            # A call that a pause cuts short is rolled back, as after a crash. Anything else is kept.
            if last or (session.task.stop and session.task.stop.action == "cancel"):
                await session.stop_box()
            else:
                await session.keep_commits()
        finally:
            await session.close()
            files = session.changed
    except StaleClaim, StoreFault:
        raise
    except Exception:  # It is this task's own trouble, and must not stop the others.
        log.exception("Task %s keeps only its last checkpoint", session.task.id)
    kept = [e.Kept(files)] if files != session.task.files else []
    with session.store.db.transaction(session.task.id):
        session.record(*kept, last if isinstance(last, e.Ended) else _parking(session, last), last=True)


def _parking(session: Session, step: e.Event | None) -> e.Event:
    """What others have written meanwhile may change it."""
    session.journal.refresh()
    if session.task.stop:
        return session.task.stop.fulfilled()
    # A child that ended after the runner last looked would otherwise never wake it.
    missed = isinstance(step, e.Waiting) and step.until is None and session.journal.news
    return e.Moved("queued") if step is None or missed else step
