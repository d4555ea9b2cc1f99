"""What works on one machine works on workers that cannot see the submitter's folder."""

import pytest

from longrein.core import events as e
from tests.calc import CHECK, DONE, FIX

pytestmark = pytest.mark.slow


def test_a_submitter_can_leave_and_later_fetch_the_branch(fleet, scratch):
    scratch.model.script([FIX, DONE])
    scratch.write({"notes.txt": "not committed\n"})
    id = scratch.json("run", "Fix add", "--check", CHECK, "-d")["id"]
    assert scratch.json("show", id)["waiting_on"] == "Waiting for a worker of the pool default."
    (worker,) = fleet.start()
    scratch.until(lambda: fleet.client.get(id).ended)
    assert fleet.client.get(id).outcome == "delivered", fleet.log(worker)
    assert scratch.git("branch", "--list", "longrein/*") == ""
    assert "in the store" in scratch.cli("show", id).stdout
    assert "+    return a + b" in scratch.cli("diff", id).stdout

    task = scratch.json("wait", id, exit=0)
    assert task["verified"] and scratch.git("rev-parse", task["branch"]) == task["commit"]
    assert scratch.git("diff", "--name-only", "main", task["branch"]) == "calc.py"
    assert [entry.event.holder for entry in fleet.entries(id, e.Placed)] == [worker]
    assert scratch.cli("audit", id).returncode == 0
    scratch.json("apply", id, exit=0)
    assert "a + b" in (scratch.repo / "calc.py").read_text()
