"""The store in PostgreSQL: the same queries and the same rules as in SQLite."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from unittest.mock import patch

import pytest
from hypothesis import settings
from hypothesis.stateful import run_state_machine_as_test

from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.errors import Fault, StaleClaim, StoreFault
from longrein.settings.places import Places
from longrein.store import Store, postgres
from longrein.store.audit import audit_store
from longrein.store.database import queries
from longrein.store.depot import Depot
from longrein.store.postgres import Postgres
from longrein.store.sqlite import Sqlite
from longrein.store.store import new_id
from longrein.supervisor import claims
from longrein.supervisor.fleet import tickets
from longrein.trees.git import EMPTY_TREE
from longrein.trees.objects import FILE, Item
from tests.calc import DONE, FIX, run
from tests.fleet.machines import new_database
from tests.supervisor.test_state_machine import Night, contract

pytestmark = pytest.mark.slow


@pytest.fixture
def url(servers):
    return new_database(servers)


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request, tmp_path):
    db = Sqlite(tmp_path / "store.db") if request.param == "sqlite" else Postgres(request.getfixturevalue("url"))
    with closing(db):
        yield Store(db)


def test_every_named_query_is_valid(store):
    for sql in queries().values():
        assert store.db.execute(f"EXPLAIN {sql}", dict.fromkeys(re.findall(r":(\w+)", sql)))


def test_no_half_of_a_failed_inner_transaction_is_committed_even_if_its_error_is_caught(store):
    with suppress(StoreFault), store.db.transaction(), pytest.raises(StoreFault), store.db.transaction():
        undone = store.put("task", b"undone")
        store.db.execute("SELECT * FROM nowhere")
    kept = store.put("task", b"kept")
    assert store.held("task", str(kept)) == b"kept" and store.held("task", str(undone)) is None


def test_text_with_a_nul_is_stored(store):
    task = store.create(new_id(), contract("nul\0role"))
    assert store.find(task.id[:4]).role == "nul\0role"


def test_random_histories_keep_the_rules_in_postgresql_too(url):
    class NightInPostgres(Night):
        def database(self):
            db = Postgres(url)
            for (table,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
                db.execute(f"DELETE FROM {table} WHERE '{table}' <> 'migrations'")
            db.now = lambda: self.now
            return db

    run_state_machine_as_test(NightInPostgres, settings=settings(max_examples=10, stateful_step_count=40))


def test_one_machine_can_keep_its_record_in_postgresql(scratch, url):
    scratch.write({"config.toml": f'store = "{url}"\n'}, under=scratch.home)
    task = run(scratch, [FIX, DONE], exit=0)
    assert scratch.json("review", exit=0) and not (scratch.home / "state/longrein.db").exists()
    assert "a + b" in scratch.git("show", f"{task['branch']}:calc.py")


def test_a_supervisor_shares_its_store_with_no_other_and_with_no_worker(url):
    with closing(Postgres(url)) as first, closing(Postgres(url)) as second:
        first.enlist(alone=True)
        for alone in (True, False):
            with pytest.raises(StoreFault, match="must all set `temporal`"):
                second.enlist(alone=alone)


def test_machines_that_write_to_one_tree_at_once_lose_no_event(url):
    def write(child):
        with closing(Postgres(url)) as db:
            for _ in range(10):
                Store(db).append(root.id, e.Steered("more", "someone"))
            Store(db).append(child.id, e.Ended("gave_up", "No."))

    with closing(Postgres(url)) as db, ThreadPoolExecutor(4) as pool:
        store = Store(db)
        root = store.create(new_id(), contract("common"))
        list(pool.map(write, [store.create(new_id(), contract("common"), parent=root, name=n) for n in "abcd"]))
        assert store.get(root.id).seq == 1 + 4 * 11 and audit_store(store, store.get(root.id)).ok


def test_a_writer_that_freezes_in_a_transaction_is_cut_off(url, monkeypatch):
    monkeypatch.setattr(postgres, "_SETTINGS", postgres._SETTINGS.replace(str(postgres.SILENCE_MS), "500"))
    with closing(Postgres(url)) as frozen, closing(Postgres(url)) as other:
        with pytest.raises(StoreFault), frozen.transaction():
            lost = Store(frozen).put("task", b"never committed")
            Store(other).put("task", b"goes through")
        assert Store(frozen).held("task", str(lost)) is None


def test_claims_go_by_the_servers_clock_and_news_is_announced(url):
    with closing(Postgres(url)) as listener:
        assert listener.news(0) == set()
        with patch("time.time", lambda: 0), closing(Postgres(url)) as db:
            task = claims.claim(Store(db), Store(db).create(new_id(), contract("common")).id, "wrong clock", 60)
        assert listener.news(30) == {task.id} and claims.expire(Store(listener)) == []


def test_a_ticket_is_taken_once_and_its_lapse_fences_the_taker_out(store):
    config, (task, _) = Config(), [store.create(new_id(), contract("common")) for _ in range(2)]
    for _ in range(2):
        tickets.issue(store, config, "default", room=1)
    (ticket,) = tickets.to_send(store, config, "default")
    assert tickets.take(store, config, ticket, "first").holder == "first"
    assert tickets.take(store, config, ticket, "duplicate") is None and store.get(task.id).holder == "first"

    tickets.lapse(store, ticket)
    tickets.issue(store, config, "default", room=1)
    (again,) = tickets.to_send(store, config, "default")
    tickets.lapse(store, ticket)
    assert tickets.take(store, config, ticket, "late") is None
    assert tickets.take(store, config, again, "second").id == task.id
    with pytest.raises(StaleClaim):
        store.append(task.id, e.Told("late", "write"), epoch=ticket.epoch)


def test_only_what_is_missing_travels_and_damage_is_noticed(store, tmp_path, monkeypatch):
    monkeypatch.setattr("longrein.store.depot.PART_BYTES", 30_000)
    here, there = (Depot(Places(tmp_path / name, tmp_path / name), store.db) for name in ("here", "there"))
    objects, large = here.objects("/project"), os.urandom(100_000)
    base = objects.edit(EMPTY_TREE, {"src/large": Item(FILE, objects.store(large))})
    work = objects.edit(base, {"src/small": Item(FILE, objects.store(b"small"))})
    here.send("/project", base)
    here.send("/project", work, "task")
    sizes = dict(store.db.execute("SELECT owner, SUM(LENGTH(data)) FROM pack_parts GROUP BY owner"))
    assert sizes["task"] < 1000 < len(large) < sizes[""]

    fetching = there.objects("/project")
    assert [fetching.read(item.id) for _, item in fetching.files(work)] == [large, b"small"]
    store.db.execute("UPDATE pack_parts SET data = :data WHERE owner = 'task'", {"data": b"PACK"})
    with pytest.raises(Fault, match="damaged"):
        there.read_back("/project", work, "task")


@pytest.mark.parametrize("password", ["hunter2", "hun@ter2", "hun/ter2", "hun%ter2", "hun ter2"])
def test_no_error_shows_the_password(scratch, servers, password):
    place = servers.store.rpartition("@")[2]
    scratch.write({"config.toml": f'store = "postgresql://longrein:{password}@{place}"\n'}, under=scratch.home)
    done = scratch.cli("ls")
    assert done.returncode and "store" in done.stderr and not re.search("hun|ter2|Traceback", done.stdout + done.stderr)


def test_a_mistake_in_a_config_that_names_a_store_never_falls_back_to_this_machine(scratch):
    scratch.write({"config.toml": '\ufeffstore = "postgresql://127.0.0.1:1/x"\r\nslot = 3\r\n'}, under=scratch.home)
    assert scratch.cli("ls").returncode == 2 and not (scratch.home / "state/longrein.db").exists()
