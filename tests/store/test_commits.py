import asyncio

import pytest

from longrein.core.errors import StoreFault
from longrein.store import Store
from longrein.store.commits import GroupCommit
from longrein.store.sqlite import Sqlite


def test_a_write_that_a_full_disk_rolled_back_is_never_called_durable(tmp_path):
    async def write():
        store = Store(Sqlite(tmp_path / "store.db"))
        commits = GroupCommit(store.db, lambda: None, lambda _: None)
        store.db.execute("PRAGMA max_page_count = 1")
        store.put("first", b"an intent")
        with pytest.raises(StoreFault, match="full"):
            store.put("second", bytes(range(256)) * 10**5)
        with pytest.raises(StoreFault):
            store.put("third", b"small enough")
        with pytest.raises(StoreFault):
            await commits.durable()

    asyncio.run(write())
