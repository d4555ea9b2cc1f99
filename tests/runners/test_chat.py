import json

from longrein.testing import finish
from tests.calc import CHECK, DONE, FIX, role, shell


def chat(scratch, *lines, options=("--check", CHECK)):
    return scratch.cli("chat", *options, input="".join(f"{line}\n" for line in lines))


def only_task(scratch):
    (task,) = scratch.json("ls")
    return task


def test_a_conversation_goes_back_and_forth_and_ends_verified(scratch, model):
    model.script(["It subtracts.", "No.", "No.", "No.\x1b[2J", FIX, "Fixed.", DONE])
    done = chat(scratch, "What is wrong?", "Sure?", "", "Really\\", "truly?", "And?", "Fix it", "/diff", "/finish")
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(text in done.stdout for text in ("It subtracts.", "Fixed.", "+    return a + b", "failed → passed"))
    assert "\x1b" not in done.stdout
    assert [request.last for request in model.requests[1:3]] == ["Sure?", "Really\ntruly?"]
    assert "in a conversation" in model.requests[0].system and "Nobody reads" not in model.requests[0].system


def test_approvals_are_given_inline_and_only_by_a_plain_yes(scratch, model):
    model.script([shell("touch one"), shell("touch two"), "Made one."])
    careful = role(scratch, "extends: builder\nask_first: [shell]\n")
    done = chat(scratch, "Make files", "yes", "maybe", "yes but not now", "no too many", options=careful)
    assert "touch two" in done.stdout and "too many" in model.requests[-1].last
    assert only_task(scratch)["files"] == ["one"]


def test_a_chat_is_left_and_resumed_after_the_supervisor_has_gone(scratch, model):
    model.script([FIX, "Fixed.", "Calc.", DONE])
    assert chat(scratch, "Fix add").returncode == 0
    (task,) = scratch.json("inbox")
    assert f"longrein chat --resume {task['id']}" in scratch.cli("show", task["id"]).stdout
    scratch.cli("down")
    done = chat(scratch, "Which file?", "/finish", options=("--resume", task["id"], "--json"))
    assert all(text in done.stderr for text in ("> Fix add", "Fixed.", "Calc."))
    assert (json.loads(done.stdout)["outcome"], len(model.requests)) == ("delivered", 4)


def test_a_chat_that_is_handed_off_waits_for_nobody(scratch, model):
    model.script(["Shall I?", "Are you there?", FIX, DONE])
    assert chat(scratch, "Fix add", "/handoff Keep it short").returncode == 0
    assert scratch.json("wait", only_task(scratch)["id"], exit=0)["verified"]
    assert model.requests[1].last.startswith("Keep it short\n\nThe user has left")


def test_leaving_at_once_makes_no_task_and_cancelling_keeps_the_work(scratch, model):
    assert chat(scratch).returncode == 0 and scratch.json("ls") == []
    model.script([FIX, "Fixed."])
    assert chat(scratch, "Fix add", "/cancel").returncode == 1
    assert (only_task(scratch)["outcome"], only_task(scratch)["files"]) == ("cancelled", ["calc.py"])


def test_a_conversation_that_only_asks_can_end_with_an_answer(scratch, model):
    model.script(["It subtracts.", finish("answered", "It subtracts.")])
    assert chat(scratch, "/help", "Why?", "/finish", options=("--no-check",)).returncode == 0
    assert (only_task(scratch)["outcome"], only_task(scratch)["title"]) == ("answered", "Why?")
