"""Workers and servers that die, freeze and stop, with workers that share no folder."""

import re
import signal
import threading
import time

import pytest

from longrein.core import events as e
from longrein.core.redaction import Redactor
from longrein.store.audit import audit_store
from longrein.testing import call
from tests.calc import CHECK, DONE, FIX, role, shell
from tests.fleet.machines import crash
from tests.supervisor.crashing import Gate
from tests.web import Web

pytestmark = pytest.mark.slow

TAKEOVER_S = 15


@pytest.fixture
def web():
    with Web() as web:
        yield web


def post(web, path):
    return call("fetch", url=f"{web.url}/{path}", method="POST", body="once")


def submit(scratch, web, goal="Fix add"):
    poster = f"extends: builder\nverbs: [edit, shell, fetch, finish]\nunattended: [fetch]\nhosts: ['{web.host}']\n"
    return scratch.json("run", goal, *role(scratch, poster), "--check", CHECK, "-d")["id"]


def delivered(fleet, id):
    task = fleet.scratch.json("wait", id, exit=0)
    assert task["verified"] and "a + b" in fleet.scratch.git("show", f"{task['branch']}:calc.py")
    assert audit_store(fleet.client.store, fleet.client.get(id)).ok
    return task


def test_another_worker_goes_on_from_the_checkpoint_of_one_that_was_killed(fleet, scratch, web):
    scratch.commit({"login.txt": (token := "ghp_" + "a1B2" * 9)})
    marker = Redactor((), (), lambda: fleet.client.store.depot.salt).text(token)
    gate = Gate(call("edit", path="login.txt", old=marker, new=f"token = {marker}"))
    scratch.model.script([FIX, shell("echo once >> log.txt; cat login.txt"), post(web, "paid"), gate, DONE])
    fleet.start(3)
    id = submit(scratch, web)
    scratch.until(lambda: gate.arrived)
    first, killed_at = fleet.client.get(id).holder, fleet.client.store.db.now()
    fleet.kill(first)
    gate.open()

    task = delivered(fleet, id)
    _, second = fleet.entries(id, e.Placed)
    assert second.event.holder in fleet.alive and second.at - killed_at < TAKEOVER_S
    assert scratch.git("show", f"{task['branch']}:log.txt") == "once" and web.targets == ["POST /paid"]
    verbs = [entry.event.verb for entry in fleet.entries(id, e.CallStarted)]
    assert verbs == ["edit", "shell", "fetch", "edit", "finish"]
    # The marker that the first worker showed means the same to the second.
    assert marker in scratch.model.requests[2].last
    assert scratch.git("show", f"{task['branch']}:login.txt") == f"token = {token}"


def freeze_between_writes(fleet, task, reply):
    def frozen_with_no_transaction():
        fleet.signal(task.holder, signal.SIGCONT)
        time.sleep(0.05)
        fleet.freeze(task.holder)
        time.sleep(0.5)  # The server may not yet have read the last that it sent.
        return not fleet.client.store.db.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid() "
            "AND backend_type = 'client backend' AND state <> 'idle'"
        )

    fleet.scratch.until(frozen_with_no_transaction)
    reply.open()


def freeze_in_a_write(fleet, task, reply):
    """It falls asleep waiting for the lock on its task, and so holds that until the server hangs up on it."""
    db = fleet.client.store.db
    with db.transaction(task.id):
        reply.open()
        fleet.scratch.until(lambda: db.execute("SELECT 1 FROM pg_locks WHERE NOT granted"))
        fleet.freeze(task.holder)


@pytest.mark.parametrize(
    ("freeze", "complaint"),
    [
        (freeze_between_writes, "Claim 1 on task {id} has lapsed"),
        # It has lost both its claim and its connection, and either may stop it.
        (freeze_in_a_write, "Claim 1 on task {id} has lapsed|Cannot use the store"),
    ],
)
def test_a_worker_that_wakes_after_its_claim_is_gone_writes_nothing(fleet, scratch, web, freeze, complaint):
    stale, fresh = Gate(post(web, "stale")), Gate(DONE)
    scratch.model.script([FIX, lambda request: (fresh if stale.arrived else stale)(request)])
    (sleeper,) = fleet.start()
    id = submit(scratch, web)
    scratch.until(lambda: stale.arrived and fleet.entries(id, e.Checked))
    freeze(fleet, fleet.client.get(id), stale)
    fleet.start()
    scratch.until(lambda: fresh.arrived)

    # The task is running again, so only the claim's epoch tells the two holders apart.
    before = fleet.client.get(id)
    fleet.signal(sleeper, signal.SIGCONT)
    scratch.until(lambda: re.search(complaint.format(id=id), fleet.log(sleeper)))
    fleet.signal(sleeper, signal.SIGTERM)
    assert fleet.exit_code(sleeper) == 0 and "Traceback" not in fleet.log(sleeper)
    after = fleet.client.get(id)
    assert (after.seq, after.holder, after.state) == (before.seq, before.holder, "running") and after.holder != sleeper
    fresh.open()
    delivered(fleet, id)
    assert web.targets == []


def test_work_goes_on_after_postgresql_and_then_temporal_crash(fleet, scratch, servers, web):
    outage_s = 11  # Longer than Temporal waits for a heartbeat.
    first, second = Gate(post(web, "paid")), Gate(DONE)
    scratch.model.script([FIX, first, second], when="Fix add")
    scratch.model.script([FIX, DONE], when="Meanwhile")
    workers = fleet.start(3)
    id = submit(scratch, web)
    scratch.until(lambda: first.arrived)
    recorded = list(fleet.client.events(id))

    crash(servers, "postgres")
    first.open()
    time.sleep(outage_s)
    servers.start_postgres()
    scratch.until(lambda: second.arrived)

    crash(servers, "temporal")
    try:
        later = submit(scratch, web, "Meanwhile, mend it again")
        assert [alarm["kind"] for alarm in scratch.json("guard", exit=1)] == ["temporal"]
    finally:
        servers.start_temporal()
    second.open()
    for each in (id, later):
        delivered(fleet, each)
    assert list(fleet.client.events(id))[: len(recorded)] == recorded and web.targets == ["POST /paid"]
    password = fleet.url.split(":")[2].partition("@")[0]
    for log in map(fleet.log, workers):
        assert password not in log and "Traceback" not in log, log


def test_sigterm_lets_the_call_under_way_finish_and_hands_the_task_on(fleet, scratch, web):
    release = threading.Event()
    web.pages["/slow"] = lambda handler: handler.answer(b"done" * release.wait(60))
    slow = shell(f"python -c \"import urllib.request as u; u.urlopen('{web.url}/slow')\" && echo kept > log.txt")
    gate = Gate(FIX)
    scratch.model.script([slow, gate, DONE])
    fleet.start(2)
    id = submit(scratch, web)
    scratch.until(lambda: web.seen)
    leaving = fleet.client.get(id).holder
    fleet.signal(leaving, signal.SIGTERM)
    scratch.until(lambda: "Stopping" in fleet.log(leaving))
    release.set()
    assert fleet.exit_code(leaving) == 0
    gate.open()

    task = delivered(fleet, id)
    assert scratch.git("show", f"{task['branch']}:log.txt") == "kept" and len(web.seen) == 1
    assert len(fleet.entries(id, e.Placed)) == 2 and not fleet.entries(id, e.Lapsed)
