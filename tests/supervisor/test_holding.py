"""A session that can no longer write still closes all that it opened, and says why it stopped."""

import asyncio
from contextlib import closing

import pytest

from longrein.core.config import Config
from longrein.core.errors import StoreFault
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor import claims, wiring
from longrein.supervisor.holding import Holding
from longrein.supervisor.keychain import Keychain
from tests.supervisor.crashing import contract_for


def store_is_away(*_):
    raise StoreFault("The store is away.")


@pytest.mark.parametrize("interrupted_first", [False, True])
def test_an_interrupt_and_a_store_fault_in_either_order_leave_nothing_open(scratch, interrupted_first):
    closed, places, contract = [], Places.find(scratch.home), contract_for(scratch, no_check=True)

    async def hold(store):
        async def close_slowly():
            holding.interrupt()
            await asyncio.sleep(0)
            closed.append(True)

        async def runner(session):
            session.resources.push_async_callback(close_slowly)
            store.entries = store_is_away
            if interrupted_first:
                holding.interrupt()
                await asyncio.Event().wait()
            session.journal.refresh()

        services = wiring.services(places, Config(), store, lambda: asyncio.sleep(0), Keychain())
        services.runner = lambda _: runner
        holding = Holding(services, claims.claim(store, store.create("task", contract).id, "tester", 60))
        try:
            await holding.job
        finally:
            await services.transport.close()

    store = Store.open(places)
    with closing(store.db), pytest.raises(StoreFault, match="away"):
        asyncio.run(hold(store))
    assert closed
