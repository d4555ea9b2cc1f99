"""What works on one machine works on workers that cannot see the submitter's folder."""

import json
import os
import signal
import subprocess
import tempfile
import urllib.request

import psutil
import pytest

from longrein.core import events as e
from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, GIVE_UP, role, run
from tests.fleet.machines import TOOLS, Machines
from tests.supervisor.crashing import Gate, alive
from tests.workflows.flows import children, node, subjects, writes, written

pytestmark = pytest.mark.slow


def test_a_submitter_can_leave_and_later_fetch_the_branch_and_continue_it(fleet, scratch):
    scratch.model.script([FIX, DONE])
    scratch.commit({".gitattributes": "*.bat text eol=crlf\n"})
    scratch.write({"notes.txt": "not committed\n"})
    id = scratch.json("run", "Fix add", "--check", CHECK, "-d")["id"]
    assert scratch.json("show", id)["waiting_on"] == "Waiting for a worker of the pool default."
    (worker,) = fleet.start()
    scratch.until(lambda: fleet.client.get(id).ended)
    assert scratch.git("branch", "--list", "longrein/*") == "" and "in the store" in scratch.cli("show", id).stdout
    assert b"+    return a + b" in fleet.client.diff(id)

    task = scratch.json("wait", id, exit=0)
    assert task["verified"] and scratch.git("rev-parse", task["branch"]) == task["commit"]
    assert scratch.git("diff", "--name-only", "main", task["branch"]) == "calc.py"
    assert [entry.event.holder for entry in fleet.entries(id, e.Placed)] == [worker]

    scratch.model.script(writes("run.bat", "echo\r\n"), when="Add a script")
    more = scratch.json("continue", id, "Add a script", "-d")["id"]
    scratch.until(lambda: fleet.client.get(more).ended)
    assert "has moved" in scratch.cli("continue", id, "Another").stderr
    scratch.json("purge", id, "--yes", exit=0)
    scratch.json("apply", more, exit=0)
    assert "a + b" in (scratch.repo / "calc.py").read_text() and subjects(scratch, task) == ["Fix add", "Add a script"]
    assert scratch.git("cat-file", "blob", f"{task['branch']}:run.bat") == "echo"
    assert scratch.cli("audit", more).returncode == 0
    assert not fleet.client.store.db.execute("SELECT 1 FROM pack_parts WHERE owner = :id", {"id": id})


def test_parallel_writers_run_on_different_workers_and_merge_into_one_verified_branch(fleet, scratch):
    turns = {"alpha": writes("a.txt", "a"), "beta": writes("b.txt", "b"), "gamma": [FIX, DONE]}
    gates = [Gate(first) for first, _ in turns.values()]
    for gate, (name, (_, last)) in zip(gates, turns.items(), strict=True):
        scratch.model.script([gate, last], when=f"Do {name}")
    workers = fleet.start(3, "--slots", "1")
    flow = written(scratch, [node(name, type="implementation", goal=f"Do {name}") for name in turns])
    id = scratch.json("run", "--workflow", flow, "--check", f"{CHECK} && cat a.txt b.txt", "-d")["id"]
    scratch.until(lambda: all(gate.arrived for gate in gates))
    assert {child.holder for child in children(scratch, {"id": id}).values()} == set(workers)
    for gate in gates:
        gate.open()

    task = scratch.json("wait", id, exit=0)
    assert task["verified"] and len(subjects(scratch, task)) == 3
    assert scratch.git("diff", "--name-only", "main", task["branch"]).split() == ["a.txt", "b.txt", "calc.py"]


def test_pools_and_slots_hold_across_workers_and_are_shown(servers, scratch):
    gate = Gate(GIVE_UP)
    scratch.model.script([gate])
    with Machines(servers, scratch, "slots = 1\n") as fleet:
        workers = fleet.start(2)
        special = scratch.json("run", "Train", *role(scratch, "extends: builder\npool: gpu\n"), "--no-check", "-d")[
            "id"
        ]
        first, second = (scratch.json("run", "Look", "--no-check", "-d")["id"] for _ in range(2))
        scratch.until(lambda: gate.arrived)
        assert fleet.client.waiting_on(fleet.client.get(second)) == "Waiting for a slot: 1 of 1 in use."
        default, gpu = scratch.json("ls", "--pools")["pools"]
        assert (default["running"], default["queued"], gpu["queued"], gpu["workers"]) == (1, 1, 1, [])
        holder = fleet.client.get(first).holder
        assert {w["name"]: w["sessions"] for w in default["workers"]} == {name: name == holder for name in workers}
        (alarm,) = scratch.json("guard", exit=1)
        assert "longrein worker --pool gpu" in alarm["message"]

        assert fleet.client.cancel(first).outcome == "cancelled"
        gate.open()
        (trainer,) = fleet.start(1, "--pool", "gpu")
        assert [fleet.client.wait(id).outcome for id in (second, special)] == ["gave_up", "gave_up"]
        assert [entry.event.holder for entry in fleet.entries(special, e.Placed)] == [trainer]
        assert f"{trainer}, 0 sessions" in scratch.cli("ls").stdout


def test_a_person_takes_over_and_answers_from_a_machine_that_never_ran_the_task(fleet, scratch):
    scratch.model.script([FIX, call("ask", question="Which name?"), DONE])
    fleet.start()
    id = scratch.json("run", "Fix add", "--check", CHECK, exit=4)["id"]
    done = scratch.cli("takeover", id, "-c", "grep -c 'a + b' calc.py > mine.txt")
    assert done.returncode == 0, done.stderr
    scratch.json("wait", id, exit=4)
    scratch.json("answer", id, "add", exit=0)
    assert scratch.git("show", f"{scratch.json('wait', id, exit=0)['branch']}:mine.txt") == "1"


def test_what_a_fleet_cannot_do_is_refused_or_alarmed(fleet, scratch):
    scratch.git("remote", "add", "origin", str(scratch.repo))
    scratch.git("checkout", "--quiet", "--detach")
    scratch.commit({"draft.txt": "private"}, "A draft")
    done = scratch.cli("run", "Fix add", "--deliver", "push")
    assert done.returncode == 2 and "on none of its branches" in done.stderr and not fleet.client.tasks()
    assert "longrein worker" in scratch.cli("up").stderr
    assert scratch.cli("schedule", "add", "nightly", "0 3 * * *", "--", "run", "Tidy").returncode == 0
    fleet.client.store.db.execute("UPDATE schedules SET next_at = 1")
    assert [alarm["kind"] for alarm in scratch.json("guard", exit=1)] == ["schedule"]


def test_one_command_starts_a_whole_fleet_and_leaves_nothing_running(scratch):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o711)
        env = scratch.env | {"PATH": f"{scratch.env['PATH']}:{os.environ['PATH']}:{TOOLS}"}
        argv = scratch.argv("fleet", folder, "--workers", "1", "--json")
        with subprocess.Popen(argv, env=env, stdout=subprocess.PIPE) as process:
            try:
                started = json.loads(process.stdout.readline())
                scratch.env["LONGREIN_HOME"] = started["home"]
                assert run(scratch, [FIX, finish()], exit=0)["verified"]
                page = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(started["console"]).read()
                assert b"Fix add" in page and b"Pool default" in page and b"0 sessions" in page
                family = psutil.Process(process.pid).children(recursive=True)
            finally:
                process.send_signal(signal.SIGINT)
        assert process.returncode == 0 and not any(map(alive, family))
