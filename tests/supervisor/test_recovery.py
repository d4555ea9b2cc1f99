import itertools
import os
import signal
from collections import Counter

import psutil
import pytest

from longrein.core import events as e
from longrein.store.audit import audit_store
from longrein.supervisor import claims
from longrein.supervisor.connection import is_up
from longrein.testing import call
from tests.calc import CHECK, DONE, FIX, GIVE_UP, role, shell
from tests.remains import kept
from tests.supervisor import crashing
from tests.supervisor.crashing import POSTER, Gate, contract_for, effects, launched, queue, run_until

SHARDS = 4


def submit(scratch, *options):
    return scratch.json("run", "Fix add", "--check", CHECK, "-d", *options, exit=0)["id"]


def events(client, id, kind):
    return [entry.event for entry in client.events(id) if isinstance(entry.event, kind)]


def test_a_killed_supervisor_comes_back_by_itself_with_its_keys(scratch, model, client):
    gate = Gate(DONE)
    model.script([FIX, gate])
    id = submit(scratch)
    for kills in (1, 2):
        scratch.until(lambda: gate.arrived == kills)  # noqa: B023
        crashing.kill_supervisor(scratch)
    gate.open()
    scratch.until(lambda: client.get(id).ended or client.get(id).request)
    assert client.get(id).outcome == "delivered" and len(events(client, id, e.Lapsed)) == 2
    assert [request.turn for request in model.requests].count(0) == 1
    assert model.key.encode() not in kept(scratch)


def test_an_interrupted_command_is_rolled_back_and_not_run_again(scratch, model, client):
    marker = f"sleep 600.{os.getpid()}"
    model.script([FIX, shell(f"echo half > half.txt; exec -a '{marker}' sleep 600"), shell("ls"), DONE])
    id = submit(scratch)
    scratch.until(lambda: crashing.processes_naming(marker, program="sleep"))
    crashing.kill_supervisor(scratch)
    assert scratch.json("wait", id, exit=0)["files"] == ["calc.py"]
    assert "was not run again" in model.requests[2].last and "background processes are gone" in model.requests[2].last
    assert "half.txt" not in model.requests[3].last and not crashing.processes_naming(marker)


def test_down_leaves_no_process_even_just_after_a_crash(scratch, client):
    scratch.json("up", exit=0)
    scratch.until(lambda: len(crashing.processes_naming(str(client.places.state))) == 2)
    crashing.kill_supervisor(scratch)
    client.supervisor.stop()
    scratch.until(lambda: not crashing.processes_naming(str(client.places.state)))
    assert not is_up(client.places)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_kill_at_every_commit_point_changes_nothing(scratch, model, client, shard):
    steps = [FIX, shell("echo once >> log.txt"), call("post"), call("write", path="new.txt", content="new")]

    def script(request):
        """Like a real model, it repeats a call that it was told was interrupted."""
        done = sum("interrupted" not in message.text for message in request.messages if message.role == "tool")
        return [*steps, DONE][done]

    model.script(script)
    role(scratch, POSTER)
    contract = contract_for(scratch, role="custom", checks=[CHECK])
    for point in itertools.count(1 + shard, SHARDS):
        id, asked = queue(client, contract).id, len(model.requests)
        with launched(scratch, KILL_AT=point, RECOVERY="look_up") as first:
            scratch.until(lambda: first.poll() is not None or client.get(id).ended)  # noqa: B023
        recorded, asked = len(events(client, id, e.Replied)), len(model.requests)
        if not client.get(id).ended:
            assert run_until(scratch, lambda: client.get(id).ended, RECOVERY="look_up") == 0  # noqa: B023
        task = client.get(id)
        assert (task.outcome, task.verified, task.files) == ("delivered", True, ("calc.py", "log.txt", "new.txt")), (
            point
        )
        assert scratch.git("show", f"{task.branch}:log.txt") == "once", point
        assert scratch.git("rev-list", "--count", f"main..{task.branch}") == "1", point
        assert sum(line.startswith(id) for line in effects(scratch)) == 1, point
        proposed = [call.id for reply in events(client, id, e.Replied) for call in reply.calls]
        assert Counter(ended.call for ended in events(client, id, e.CallEnded)) == Counter(proposed), point
        assert all(request.turn >= recorded for request in model.requests[asked:]), point
        assert audit_store(client.store, task).ok, point
        if first.returncode != -signal.SIGKILL:
            break
    assert point > 20, "the sweep ended before the task did"
    assert len({scratch.git("rev-parse", f"{task.branch}^{{tree}}") for task in client.tasks(everywhere=True)}) == 1


@pytest.mark.parametrize("recovery", ["look_up", "idempotent", "none"])
def test_an_interrupted_external_effect_happens_once(scratch, model, client, recovery):
    model.script([call("post", crash_once=True), GIVE_UP])
    role(scratch, POSTER)
    id = queue(client, contract_for(scratch, role="custom", no_check=True)).id
    assert run_until(scratch, lambda: client.get(id).ended or client.get(id).request, RECOVERY=recovery) == 1
    if recovery == "none":
        assert "Effect unknown" in scratch.json("inbox")[0]["waiting_on"]
        with launched(scratch):
            crashing.wait_until_up(scratch, client)
            scratch.json("reject", id, exit=0)
            scratch.json("wait", id, exit=3)
    assert client.get(id).outcome == "gave_up" and len(effects(scratch)) == 1


@pytest.mark.slow
def test_a_task_that_keeps_crashing_its_supervisor_fails_and_the_others_go_on(scratch, model, client):
    role(scratch, POSTER)
    poison = queue(client, contract_for(scratch, "Poison", role="custom", no_check=True)).id
    innocent = [queue(client, contract_for(scratch, checks=[CHECK])).id for _ in range(2)]
    # The innocent get nowhere while the poison lives, so each crash finds them as it finds the culprit.
    gate = Gate(FIX)
    model.script([gate, DONE])
    model.script([call("crash")], when="Poison")
    run_until(scratch, lambda: client.get(poison).ended)
    gate.open()
    run_until(scratch, lambda: all(client.get(id).ended for id in innocent))
    assert client.get(poison).cause == "environment" and "crashed" in client.get(poison).summary
    assert [client.get(id).outcome for id in innocent] == ["delivered"] * 2


@pytest.mark.slow
def test_a_claim_is_shown_and_is_renewed_through_a_call_that_outlasts_its_term(scratch, model, client):
    scratch.write({"config.toml": "claim_term_s = 4\n"}, under=scratch.home)
    model.script([call("post", seconds=6), GIVE_UP])
    role(scratch, POSTER)
    id = queue(client, contract_for(scratch, role="custom", no_check=True)).id

    def claim_until():
        return client.store.db.execute("SELECT claim_until FROM tasks")[0][0]

    with launched(scratch) as supervisor:
        first = scratch.until(claim_until)
        assert f":{supervisor.pid}]" in scratch.cli("ls").stdout
        # A second worker takes whatever has expired.
        scratch.until(lambda: claims.expire(client.store) or client.get(id).ended)
    assert client.get(id).updated > first
    assert (client.get(id).epoch, claim_until(), len(effects(scratch))) == (1, None, 1)


@pytest.mark.parametrize("taken_over", [False, True])
def test_a_holder_that_sleeps_past_its_term_goes_on_only_if_nobody_took_over(scratch, model, client, taken_over):
    scratch.write({"config.toml": "claim_term_s = 1\n"}, under=scratch.home)
    gate = Gate(DONE)
    model.script([FIX, gate])
    id = submit(scratch)
    scratch.until(lambda: gate.arrived)
    supervisor = psutil.Process(crashing.supervisor_pid(scratch))
    with client.store.db.transaction():  # So that it does not fall asleep in the middle of a write.
        supervisor.suspend()
        scratch.until(lambda: supervisor.status() == psutil.STATUS_STOPPED)
    try:
        (alarm,) = scratch.until(lambda: scratch.json("guard"))
        if taken_over:
            theirs = claims.claim(client.store, claims.expire(client.store)[0].id, "another worker", 600)
        gate.open()
    finally:
        supervisor.resume()
    assert (alarm["kind"], alarm["task"]) == ("stalled", id)
    if taken_over:
        scratch.until(lambda: "has lapsed" in (client.places.state / "supervisor.log").read_text())
        assert client.get(id) == theirs and "longrein/" not in scratch.git("branch")
    else:
        assert scratch.json("wait", id, exit=0)["usage"]["requests"] == 2 and client.get(id).epoch == 1


def test_up_hands_its_keys_to_the_tasks_that_down_left(scratch, model, client):
    model.script([FIX, gate := Gate(DONE)])
    id = submit(scratch)
    scratch.until(lambda: gate.arrived)
    scratch.json("down", exit=0)
    gate.open()
    scratch.json("up", exit=0)
    scratch.until(lambda: client.get(id).ended or client.get(id).request)
    assert client.get(id).outcome == "delivered" and not events(client, id, e.Lapsed)


@pytest.mark.slow
def test_a_task_whose_ledger_is_damaged_does_not_stop_the_others(scratch, model, client):
    model.script([FIX, DONE])
    contract = contract_for(scratch, checks=[CHECK])
    damaged, whole = (queue(client, contract).id for _ in range(2))
    client.store.db.execute("UPDATE events SET body = x'7a00' WHERE task = :id", {"id": damaged})
    run_until(scratch, lambda: client.get(damaged).ended and client.get(whole).ended)
    assert (client.get(damaged).cause, client.get(whole).outcome) == ("environment", "delivered")


def test_idle_sleep_is_held_off_while_work_runs_and_not_after_a_crash(scratch, model, client):
    marker = f"AWAKE={scratch.home}"
    config = f'keep_awake = ["sh", "-c", "\\"$1\\"; true", "{marker}"]\n'
    scratch.write({"config.toml": config}, under=scratch.home)
    model.script([gate := Gate(GIVE_UP)])
    queue(client, contract_for(scratch, no_check=True))
    with launched(scratch) as supervisor:
        scratch.until(lambda: gate.arrived)
        assert crashing.processes_naming(marker)
        supervisor.kill()
        scratch.until(lambda: not crashing.processes_naming(marker))
    gate.open()


def test_a_second_submission_with_a_key_returns_the_unfinished_task(scratch, model):
    model.script([gate := Gate(GIVE_UP)])
    first = submit(scratch, "--key", "nightly")
    assert submit(scratch, "--key", "nightly") == first
    gate.open()
    scratch.json("wait", first, exit=3)
    assert submit(scratch, "--key", "nightly") != first
