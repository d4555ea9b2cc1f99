"""One budget for a whole tree of tasks, and within it each task's own. Running out parks the task for a person."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import msgspec

from longrein.core import events as e
from longrein.core.errors import StoreFault
from longrein.core.role import Limits
from longrein.session.services import Runner
from longrein.session.session import Session
from longrein.store import queue
from longrein.store.store import new_id

# How often a session looks at the clock, and at whether the requests that it waits behind have been paid for.
CLOCK_S, RESERVED_POLL_S = 1.0, 0.05

Stop = e.Asked | e.Ended
_REFUSED = e.Ended("error", "The budget ran out, and no more was granted.", "budget")
_limits = msgspec.json.Decoder(Limits).decode


class Budget(NamedTuple):
    """The limits of the task `owner`, what people have added to them, and what counts against them."""

    owner: str
    first: Limits
    requests: int
    tokens: int
    usd: float
    seconds: float
    # How many times over the limits hold, and the money and the tasks that were granted besides.
    rounds: int
    more_usd: float
    more_tasks: int
    refused: bool
    # Only for a tree: how many tasks its root has beneath it, and the most that one request has cost.
    tasks: int = 0
    dearest: float = 0.0

    @property
    def limits(self) -> Limits:
        first, n = self.first, self.rounds
        tasks, depth = first.tasks * n + self.more_tasks, max(first.depth * n, n - 1)
        return Limits(first.usd + self.more_usd, first.turns * n, first.minutes * n, first.tokens * n, tasks, depth)

    def used_up(self, requests: int = 0, usd: float = 0, tokens: int = 0) -> str | None:
        """The limit that leaves no room for a request, if this much more were spent."""
        limits = self.limits
        if self.usd + usd >= limits.usd:
            return f"${limits.usd:g}"
        if self.requests + requests >= limits.turns:
            return f"{limits.turns:,} turns"
        if self.tokens + tokens >= limits.tokens:
            return f"{limits.tokens:,} tokens"
        return None


def budgets(session: Session) -> list[Budget]:
    """The tree's, and for a child also its own."""
    task, spend = session.task, session.task.spend
    ((limits, *row),) = session.store.db.run("budgets", root=task.root, task=task.id)
    found = [Budget(task.root, _limits(limits), *row[:10])]
    if task.parent:
        own = (spend.requests, spend.input_tokens + spend.output_tokens, spend.usd, spend.seconds)
        found.append(Budget(task.id, session.contract.role.limits, *own, *row[10:]))
    return found


def exhausted(session: Session) -> Stop | None:
    """The step to take in place of a request to a model, if the budget allows none."""
    return _exhausted(session, budgets(session))


def refused(session: Session) -> e.Ended | None:
    """How the task ends, if its budget ran out and no more was granted."""
    return _REFUSED if any(budget.refused for budget in budgets(session)) else None


def may_spawn(session: Session, count: int) -> Stop | None:
    """The step to take in place of starting this many children, if the budget does not allow them."""
    tree = budgets(session)[0]
    if count and session.task.depth >= tree.limits.depth:
        return _run_out(session, tree, f"{tree.limits.depth} levels of tasks")
    if (over := tree.tasks + count - tree.limits.tasks) > 0:
        return _run_out(session, tree, f"{tree.limits.tasks:,} tasks", more_tasks=over)
    return None


def left(session: Session) -> str:
    bounds = budgets(session)
    usd = min(budget.limits.usd - budget.usd for budget in bounds)
    turns = min(budget.limits.turns - budget.requests for budget in bounds)
    minutes = min(_seconds_left(session, budget) for budget in bounds) / 60
    return f"${max(usd, 0):.2f}, {max(turns, 0):,} turns, {max(minutes, 0):.0f} minutes"


@asynccontextmanager
async def reserved(session: Session, at_most: Callable[[], e.Usage]) -> AsyncIterator[e.Step | None]:
    """Sets aside the most that a request may cost, or gives the step to take in its place. Record the reply inside.

    A request starts only if the budget would still have room after all those under way had cost their most. So any
    number of sessions together pass a limit by no more than one alone would: by one request.
    """
    db, task, id = session.store.db, session.task, new_id()
    # Most tasks have no children and no cap, so nobody to tell.
    if not (session.services.config.daily_usd or (bounds := budgets(session))[0].tasks):
        yield _exhausted(session, bounds)
        return
    most = at_most()
    while (answer := reserve(session, id, most.usd or 0, most.input_tokens + most.output_tokens)) is False:
        await asyncio.sleep(RESERVED_POLL_S)
    try:
        yield None if answer is True else answer
    finally:
        with db.transaction(task.id):
            db.run("release", id=id)


async def in_time(session: Session, runner: Runner) -> e.Step:
    """Runs a runner for as long as the budget has time. A call that is cut short is rolled back, as after a crash."""
    bounds = budgets(session)
    if step := _REFUSED if any(budget.refused for budget in bounds) else _late(session, bounds):
        return step
    clock = _Clock(session)
    try:
        async with clock.limit:
            return await runner(session)
    except TimeoutError:
        if not clock.step:
            raise
        await session.close_box()
        return clock.step
    finally:
        clock.timer.cancel()


class _Clock:
    """Its `limit` expires once the budget has no time left. That cannot be foreseen: other sessions use it too."""

    def __init__(self, session: Session) -> None:
        self._session, self.limit = session, asyncio.timeout(None)
        self.step: Stop | None = None
        self.timer = asyncio.get_running_loop().call_later(CLOCK_S, self._look)

    def _look(self) -> None:
        with suppress(StoreFault):  # The session may outlast an outage, and so must its clock.
            self.step = _late(self._session, budgets(self._session)) if self._session.interruptible else None
        if self.step:
            self.limit.reschedule(0)
        else:
            self.timer = asyncio.get_running_loop().call_later(CLOCK_S, self._look)


def reserve(session: Session, id: str, usd: float, tokens: int) -> e.Step | bool:
    """True once it is reserved, and False while only the reservations of others are in the way."""
    db, task, cap = session.store.db, session.task, session.services.config.daily_usd
    with db.transaction(None if cap else task.id):
        bounds = budgets(session)
        if step := _exhausted(session, bounds):
            return step
        if cap and (today := queue.spent_today(db)) >= cap:
            # Back to the queue, where admission holds it until there is room.
            return e.Waiting(f"The daily cap of ${cap:g} is spent.", db.now())
        if bounds[0].used_up(*db.run("reserved", root=task.root)[0]):
            return False
        if cap and today + db.run("reserved_by_all")[0][0] >= cap:
            return False
        session.record()  # A stale claim reserves nothing.
        usd = max(usd, bounds[0].dearest)
        db.run("reserve", id=id, task=task.id, root=task.root, usd=usd, tokens=tokens)
        return True


def _exhausted(session: Session, bounds: list[Budget]) -> Stop | None:
    for budget in bounds:
        if limit := budget.used_up():
            return _run_out(session, budget, limit)
    return _late(session, bounds)


def _late(session: Session, bounds: list[Budget]) -> Stop | None:
    late = next((budget for budget in bounds if _seconds_left(session, budget) <= 0), None)
    return _run_out(session, late, f"{late.limits.minutes:g} minutes") if late else None


def _seconds_left(session: Session, budget: Budget) -> float:
    return budget.first.minutes * budget.rounds * 60 - budget.seconds - session.journal.unbilled_s


def _run_out(session: Session, budget: Budget, limit: str, **more: int) -> Stop:
    """Every task that runs out of one budget asks under one id, so the store can settle them with one answer."""
    if budget.refused:
        return _REFUSED
    whose = "" if budget.owner == session.task.id else f" that task {budget.owner} shares with all beneath it"
    id, reason = f"budget/{budget.owner}/{budget.rounds}", f"The budget of {limit}{whose} is used up."
    return session.request(id, "budget", reason, (), budget_of=budget.owner, more_usd=budget.first.usd, **more)
