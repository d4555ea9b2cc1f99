"""What was withheld from a task, or taken from it, stays so wherever its work is passed on."""

import json

import pytest

from longrein.core.redaction import Redactor
from longrein.testing import call, finish
from tests.calc import CALC, DONE, FIX, GIVE_UP, results, role, run, shell
from tests.remains import recorded
from tests.verbs.toy import toy
from tests.workflows.flows import ANSWER, delegate, flow, node

TOKEN = "ghp_" + "a1B2" * 9
MAIL = "someone@example.invalid"
DISCREET = "redact: ['\\w{1,20}@example.invalid']\n"


@pytest.fixture
def scratch(scratch):
    """The token and the address lie beside the fault, and so in the diff of any fix."""
    scratch.commit({"calc.py": f"# {TOKEN} {MAIL}\n{CALC['calc.py']}"})
    return scratch


def test_the_diff_that_one_node_is_shown_of_anothers_work_is_redacted(scratch, model):
    role(scratch, "extends: builder\n" + DISCREET)
    model.script([FIX, DONE], when="First job")
    model.script([ANSWER], when="Second job")
    nodes = [node("a", role="custom", goal="First job"), node("b", "a", type="research", goal="Second job")]
    flow(scratch, nodes, exit=0)
    told = model.requests[-1].opening
    assert "a + b" in told and TOKEN not in told and MAIL not in told


def test_a_node_is_told_nothing_that_its_own_role_redacts(scratch, model):
    role(scratch, "extends: researcher\n" + DISCREET)
    model.script([ANSWER])
    flow(scratch, [node("a", command="cat calc.py"), node("b", "a", role="custom", goal="Study")], exit=0)
    assert "a - b" in model.requests[-1].opening and MAIL not in model.requests[-1].opening


def test_children_inherit_what_their_parent_redacts(scratch, model):
    model.script([delegate(("researcher", "Study")), GIVE_UP], when="Lead")
    model.script([call("read", path="calc.py"), ANSWER], when="Study")
    scratch.json("run", "Lead", *role(scratch, "extends: coordinator\n" + DISCREET), "--no-check", exit=3)
    assert "a - b" in model.requests[2].last and MAIL.encode() not in recorded(scratch)


def test_the_projects_guidance_is_redacted(scratch, model):
    scratch.commit({"AGENTS.md": f"Sign in with {TOKEN}.\n"})
    run(scratch, [GIVE_UP], "--no-check", exit=3)
    assert "Sign in with [redacted:" in model.requests[0].system


@pytest.mark.parametrize("again", [("continue", "Go on"), ("retry", "--from", "c1")])
def test_a_task_that_is_taken_up_again_has_no_secret_in_its_ledger(scratch, model, again):
    first = run(scratch, [FIX, GIVE_UP], "--no-check", exit=3)
    model.script([DONE])
    second = scratch.json(again[0], first["id"], *again[1:], exit=0)
    assert "a + b" in scratch.events(second["id"], "checkpoint")[0]["content"] and TOKEN.encode() not in recorded(
        scratch
    )


@pytest.mark.parametrize("again", [("continue", "Go on"), ("retry",)])
def test_a_revoked_host_stays_revoked_when_the_task_is_taken_up_again(scratch, model, web, again):
    first = run(scratch, [call("ask", question="Ready?")], "--allow-host", web.host, "--no-check", exit=4)["id"]
    scratch.json("revoke", first, web.host)
    scratch.json("cancel", first)
    model.script([shell(f"curl -sS {web.url}"), finish("denied")])
    second = scratch.json(again[0], first, *again[1:], exit=3)
    assert "revoked" in second["refusals"][0]["why"] and not web.seen


def test_the_page_that_is_exported_for_others_is_redacted(scratch, tmp_path):
    task = run(scratch, [FIX, DONE], *role(scratch, "extends: builder\n" + DISCREET), "--no-check", exit=0)
    scratch.json("export", task["id"], "--html", "-o", str(tmp_path / "page.html"), exit=0)
    page = (tmp_path / "page.html").read_text()
    assert "redacted:" in page and TOKEN not in page and MAIL not in page
    assert (tmp_path / "page.html").stat().st_mode & 0o077 == 0
    nowhere = scratch.cli("export", task["id"], "-o", str(tmp_path / "missing/bundle.zip"))
    assert nowhere.returncode and "bundle.zip: No such file" in nowhere.stderr


def test_what_a_script_reads_by_itself_stays_out_of_the_ledger_and_what_the_model_wrote_goes_through(scratch):
    code = 'note(kind="risk", text=open("calc.py").read()); write(path="mail", content="own@example.invalid")'
    options = role(scratch, "extends: builder\nverbs: [script, note, write, finish]\n" + DISCREET)
    task = run(scratch, [call("script", code=code), DONE], *options, "--no-check", exit=0)
    assert "a - b" in scratch.events(task["id"], "noted")[0]["text"] and TOKEN.encode() not in recorded(scratch)
    assert scratch.git("show", f"{task['branch']}:mail") == "own@example.invalid"


def test_a_change_that_leaves_a_marker_in_the_place_of_its_text_is_not_delivered(scratch, model):
    code = 'text = shell("cat calc.py"); open("calc.py", "w").write(text.replace("a - b", "a + b"))'
    options = role(scratch, "extends: builder\nverbs: [script, shell, finish]")
    run(scratch, [call("script", code=code), DONE, GIVE_UP], *options, exit=3)
    assert "replaces withheld text in calc.py" in model.requests[-1].last


def test_a_marker_is_not_sent_to_an_outside_system(scratch):
    options = toy(scratch, more="unattended: [toy.*]")
    (said,) = results(scratch, call("toy__echo", text="token = [redacted:0123abcd]"), options=options)
    assert "withheld from you" in said


def test_a_token_is_found_at_the_start_of_a_line_within_json():
    assert TOKEN not in Redactor((), (), bytes).text(json.dumps(f"token:\n{TOKEN}"))
