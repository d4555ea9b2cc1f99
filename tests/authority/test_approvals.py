import getpass
import threading

import pytest

from longrein.testing import call
from tests.calc import DONE, FIX, GIVE_UP, results, role, run, shell


def then(scratch, task, *decision, exit):
    scratch.json(decision[0], task["id"], *decision[1:])
    return scratch.json("wait", task["id"], exit=exit)


def test_a_question_parks_the_task_without_its_slot_or_its_box(scratch, model):
    scratch.write({"config.toml": "slots = 1"}, under=scratch.home)
    model.script([GIVE_UP], when="Something else")
    task = run(scratch, [FIX, call("ask", question="Tabs or spaces?"), DONE], exit=4)
    assert not list((scratch.home / "state/boxes").iterdir())
    assert scratch.json("run", "Something else", "--no-check")["outcome"] == "gave_up"
    inbox = scratch.cli("inbox").stdout
    assert "Tabs or spaces?" in inbox and "+    return a + b" in inbox
    assert then(scratch, task, "answer", "Spaces.", exit=0)["outcome"] == "delivered"
    assert "answers: Spaces." in model.requests[-1].last


def test_work_before_an_approval_is_done_once_across_a_restart(scratch):
    careful = role(scratch, "extends: builder\nask_first: [write]")
    script = [shell("echo line >> log"), call("write", path="new", content="x"), DONE]
    task = run(scratch, script, *careful, "--no-check", exit=4)
    assert task["request"]["details"] == {"verb": "write", "arguments": {"path": "new", "content": "x"}}
    scratch.cli("down")
    task = then(scratch, task, "approve", exit=0)
    assert scratch.git("show", f"{task['branch']}:log") == "line"
    assert scratch.events(task["id"], "answered")[0]["by"] == getpass.getuser()


def test_an_approval_covers_that_action_only_and_a_rejection_reaches_the_model(scratch, model):
    careful = role(scratch, "extends: builder\nask_first: [shell]")
    task = run(scratch, [*[shell("echo a")] * 3, shell("echo b"), shell("echo a"), GIVE_UP], *careful, exit=4)
    then(scratch, task, "approve", exit=4)
    assert then(scratch, task, "approve", "--always", exit=4)["request"]["details"]["arguments"]["command"] == "echo b"
    scratch.json("revoke", task["id"])
    assert then(scratch, task, "reject", "Not b.", exit=4)["request"]["details"]["arguments"]["command"] == "echo a"
    assert "rejected it: Not b." in model.requests[-1].last


def test_a_task_that_asked_for_nothing_cannot_be_approved_and_an_agent_cannot_approve(scratch, model):
    waiting = run(scratch, [call("ask", question="May I?", grant="host:a.test")], exit=4)
    approving = f"LONGREIN_HOME={scratch.home} {' '.join(scratch.argv('approve', waiting['id']))}"
    from_the_box, as_a_verb = results(scratch, shell(approving), call("approve", id=waiting["id"]))
    assert "exit code" in from_the_box and "no such verb" in as_a_verb
    assert scratch.json("show", waiting["id"])["state"] == "waiting_for_approval"
    scratch.json("pause", waiting["id"])
    done = scratch.cli("approve", waiting["id"])
    assert done.returncode == 2 and "asked for nothing" in done.stderr


def test_an_unanswered_request_ends_as_denied(scratch):
    scratch.write({"config.toml": "answer_within_hours = 0.0002"}, under=scratch.home)
    task = run(scratch, [call("ask", question="I need it.", grant="a.test")])
    scratch.until(lambda: scratch.json("show", task["id"])["outcome"] == "denied")
    assert "host:a.test" in scratch.json("show", task["id"])["summary"]


def test_a_granted_host_works_until_it_is_revoked_open_connections_included(scratch, model, web, other):
    opened, done = threading.Event(), threading.Event()

    def endless(handler):
        handler.answer(b"start", content_length=100)
        opened.set()
        done.wait(60)

    web.pages |= {"/": b"hello", "/endless": endless}
    script = [
        call("ask", question="For the data.", grant=f"host:{web.host}"),
        shell(f"curl -sS {web.url}; curl -sS --noproxy '' {other.url}"),
        shell(f"curl -sS {web.url}/endless", timeout_s=50),
        shell(f"curl -sS {web.url}"),
        GIVE_UP,
    ]
    task = run(scratch, script, "--no-check", exit=4)
    scratch.json("approve", task["id"])
    assert opened.wait(60)
    assert "has no grant" in scratch.cli("revoke", task["id"], "host:a.test").stderr
    then(scratch, task, "revoke", web.host, exit=3)
    done.set()
    used, cut, after = (request.last for request in model.requests[2:])
    assert used.startswith("hello") and "not on the task's list" in used
    assert "stay connected" in cut and "revoked" in cut and "stopped after" not in cut
    assert "revoked" in after and web.targets == ["GET /", "GET /endless"]


def test_a_lease_expires(scratch, web):
    scratch.write({"config.toml": "lease_hours = 1e-9"}, under=scratch.home)
    (told,) = results(scratch, shell(f"curl -sS {web.url}"), options=("--allow-host", web.host))
    assert "has expired" in told and not web.seen


def test_a_write_grant_widens_the_scope_by_that_glob_and_never_past_what_is_protected(scratch, model):
    narrow = role(scratch, "extends: builder\nwrite: [calc.py]")
    writes = shell("mkdir docs; echo x | tee docs/a docs/kept elsewhere")
    script = [call("ask", question="The docs too.", grant="write:docs/**"), writes, FIX, DONE]
    task = run(scratch, script, *narrow, "--protect", "docs/kept", exit=4)
    assert then(scratch, task, "approve", exit=0)["files"] == ["calc.py", "docs/a"]


def test_what_cannot_be_granted_troubles_nobody(scratch):
    asks = [call("ask", question="?", grant=grant) for grant in ("all of it", "secret:NONE", "write:**")]
    told = results(scratch, *asks, options=role(scratch, "verbs: [ask, finish]"))
    assert ["not a grant" in told[0], "no `[secrets.NONE]`" in told[1], "read-only" in told[2]] == [True] * 3


def test_an_offline_box_says_how_to_ask_for_a_host(scratch):
    (told,) = results(scratch, shell("echo 'curl: (6) Could not resolve host: a.test'; exit 6"))
    assert 'call `ask` with grant "host:NAME"' in told and scratch.json("ls")[0]["refusals"]


@pytest.mark.parametrize(("name", "profile"), [("builder", "offline"), ("researcher", "read-only")])
def test_the_ledger_records_the_profile(scratch, name, profile):
    (opened,) = scratch.events(run(scratch, [GIVE_UP], "--role", name, "--no-check")["id"], "box_opened")
    assert opened["profile"] == profile and opened["mounts"] and opened["limits"] and opened["versions"]


@pytest.mark.parametrize(
    ("path", "text", "line"),
    [
        ("config.toml", "checks = []", "no longer checks: make test"),
        ("roles/builder.yaml", "extends: builder\nchecks: ['true']", "no longer checks: make test"),
        ("roles/builder.yaml", "extends: builder\nmodel: openai/other", "model: openai/other"),
    ],
)
def test_a_project_needs_trust_to_replace_the_users_checks_or_model(scratch, path, text, line):
    mine = {"config.toml": 'checks = ["make test"]', "roles/builder.yaml": "extends: builder\nmodel: ollama/mine"}
    scratch.write(mine, under=scratch.home)
    scratch.commit({f".longrein/{path}": text})
    done = scratch.cli("run", "Fix add")
    assert done.returncode == 2 and line in done.stderr
