import asyncio
from contextlib import suppress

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


def test_writes_of_neighbouring_turns_share_a_commit_that_comes_though_nobody_waits(tmp_path):
    async def write():
        store, committed = Store(Sqlite(tmp_path / "store.db")), asyncio.Event()
        GroupCommit(store.db, committed.set, lambda _: None)
        for name in ("first", "second", "third"):
            store.put(name, name.encode())
            await asyncio.sleep(0)
        assert not committed.is_set()
        await committed.wait()

    asyncio.run(write())
    assert Sqlite(tmp_path / "store.db").execute("SELECT COUNT(*) FROM blobs") == [(3,)]


@pytest.mark.parametrize("caught", [False, True])
def test_a_transaction_whose_part_fails_halfway_leaves_nothing_and_spares_its_neighbours(tmp_path, caught):
    async def write():
        store = Store(Sqlite(tmp_path / "store.db"))
        commits = GroupCommit(store.db, lambda: None, lambda _: None)
        store.put("before", b"before")
        with pytest.raises(StoreFault if caught else KeyError), store.db.transaction():
            store.put("whole", b"whole")
            with suppress(*[KeyError] * caught), store.db.transaction():
                store.put("part", b"part")
                raise KeyError
        store.put("later", b"later")
        await commits.durable()

    asyncio.run(write())
    assert Sqlite(tmp_path / "store.db").execute("SELECT task FROM holdings ORDER BY task") == [("before",), ("later",)]
