"""A session whose store is away keeps to its limits, closes all that it opened, and says why it stopped."""

import asyncio
from contextlib import closing
from unittest.mock import patch

import pytest

from longrein.core.config import Config
from longrein.core.errors import StoreFault
from longrein.session.budget import CLOCK_S
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor import claims, wiring
from longrein.supervisor.holding import Holding
from longrein.supervisor.keychain import Keychain
from tests.calc import role
from tests.supervisor.crashing import contract_for


def store_is_away(*_, **__):
    raise StoreFault("The store is away.")


def hold(scratch, runner, **options):
    """Conducts one session with this runner, which is given its holding. Returns the task."""

    async def held():
        services = wiring.services(places, Config(), store, lambda: asyncio.sleep(0), Keychain())
        services.runner = lambda _: lambda _: runner(holding)
        holding = Holding(services, claims.claim(store, store.create("task", contract).id, "tester", 60))
        try:
            await holding.job
        finally:
            await services.transport.close()
        return store.get("task")

    places, contract = Places.find(scratch.home), contract_for(scratch, no_check=True, **options)
    with closing((store := Store.open(places)).db):
        return asyncio.run(held())


@pytest.mark.parametrize("interrupted_first", [False, True])
def test_an_interrupt_and_a_store_fault_in_either_order_leave_nothing_open(scratch, interrupted_first):
    closed = []

    async def close_slowly(holding):
        holding.interrupt()
        await asyncio.sleep(0)
        closed.append(True)

    async def runner(holding):
        holding.session.resources.push_async_callback(close_slowly, holding)
        holding.session.store.entries = store_is_away
        if interrupted_first:
            holding.interrupt()
            await asyncio.Event().wait()
        holding.session.journal.refresh()

    with pytest.raises(StoreFault, match="away"):
        hold(scratch, runner)
    assert closed


def test_time_still_runs_out_after_the_store_was_away(scratch):
    async def runner(holding):
        with patch.object(holding.session.store.db, "run", store_is_away):
            await asyncio.sleep(1.5 * CLOCK_S)
        await asyncio.sleep(10 * CLOCK_S)
        raise AssertionError("It was never stopped.")

    role(scratch, "extends: builder\nlimits: {minutes: 0.03}")
    task = hold(scratch, runner, role="custom")
    assert task.state == "waiting_for_approval" and task.request.topic == "budget"
