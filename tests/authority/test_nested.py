"""Authority in a tree of tasks."""

import json

import pytest

from longrein.testing import call, finish
from tests.calc import DONE, GIVE_UP, role, shell


def workflow(scratch, *nodes):
    scratch.write({"flow.json": json.dumps({"goal": "The whole", "nodes": nodes})}, under=scratch.home)
    return ("run", "--workflow", str(scratch.home / "flow.json"), "--no-check")


def waiting(scratch):
    (task,) = scratch.json("inbox")
    return task["id"]


@pytest.mark.slow
def test_a_grandchild_that_needs_approval_frees_the_only_slot_and_works_once_across_a_restart(scratch, model):
    scratch.write({"config.toml": "slots = 1"}, under=scratch.home)
    role(scratch, "extends: coordinator\ndelegates: [builder]", "middle")
    top = role(scratch, "extends: coordinator\ndelegates: [middle]", "top")
    for goal, next_role, next_goal in (("Top job", "middle", "Middle job"), ("Middle job", "builder", "Leaf job")):
        model.script([call("delegate", tasks=[{"role": next_role, "goal": next_goal}]), DONE], when=f"# Task\n{goal}")
    leaf = [shell("echo line >> log"), call("ask", question="May I?", grant="host:a.test"), DONE]
    model.script(leaf, when="# Task\nLeaf job")
    model.script([GIVE_UP], when="# Task\nOther job")
    root = scratch.json("run", "Top job", *top, "--no-check", exit=4)["id"]
    assert scratch.json("run", "Other job", "--no-check")["outcome"] == "gave_up"
    assert waiting(scratch) in scratch.cli("approve", root).stderr
    scratch.cli("down")
    scratch.json("approve", waiting(scratch))
    assert scratch.git("show", f"{scratch.json('wait', root, exit=0)['branch']}:log") == "line"


def test_a_host_reaches_every_node_and_once_revoked_no_later_one(scratch, web):
    nodes = (
        {"id": "first", "command": f"curl -sS {web.url}/first"},
        {"id": "gate", "approval": "Go on?", "depends_on": ["first"]},
        {"id": "second", "command": f"curl -sS {web.url}/second", "depends_on": ["gate"], "max_attempts": 1},
    )
    root = scratch.json(*workflow(scratch, *nodes), "--allow-host", web.host, exit=4)["id"]
    scratch.json("revoke", root, web.host)
    scratch.json("approve", waiting(scratch))
    second = scratch.json("wait", root, exit=1)["children"][-1]
    assert "revoked" in scratch.json("show", second)["refusals"][0]["why"] and web.targets == ["GET /first"]


def test_a_steer_to_a_workflow_reaches_its_open_and_its_later_nodes(scratch, model):
    model.script([call("ask", question="Ready?"), finish("no_change")], when="First job")
    model.script([finish("no_change")], when="Second job")
    nodes = (
        {"id": "a", "role": "builder", "goal": "First job"},
        {"id": "b", "role": "builder", "goal": "Second job", "depends_on": ["a"]},
    )
    root = scratch.json(*workflow(scratch, *nodes), exit=4)["id"]
    scratch.json("steer", root, "Use British spelling.")
    scratch.json("answer", waiting(scratch), "Yes.")
    assert scratch.json("wait", root)["state"] == "completed"
    assert [request.text.count("British") for request in model.requests] == [0, 1, 1]


def test_a_steer_to_an_agent_reaches_the_tasks_that_it_is_waiting_for(scratch, model):
    model.script([call("delegate", tasks=[{"role": "builder", "goal": "Leaf job"}]), GIVE_UP], when="Top job")
    model.script([call("ask", question="Ready?"), GIVE_UP], when="Leaf job")
    root = scratch.json("run", "Top job", "--role", "coordinator", "--no-check", exit=4)["id"]
    scratch.json("steer", root, "Leave the schema alone.")
    scratch.json("answer", waiting(scratch), "Yes.")
    scratch.json("wait", root, exit=3)
    assert [request.text.count("the schema alone") for request in model.requests] == [0, 0, 1, 1]
