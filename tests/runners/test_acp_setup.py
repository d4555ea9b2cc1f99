import json
from pathlib import Path

import pytest

from tests.calc import role

SMALL = ["python", "-c", Path(__file__).with_name("small_agent.py").read_text(), "{home}"]


@pytest.fixture
def small(scratch):
    config = f"[agents.small]\ncommand = {json.dumps(SMALL)}\nlogin = 'login.json'\nkeeps = ['*']\napis = ['messages']"
    scratch.write({"config.toml": config}, under=scratch.home)
    return scratch


def test_an_agents_script_outside_the_project_is_in_its_box(scratch, tmp_path):
    scratch.write({"agent.py": SMALL[2]}, under=tmp_path)
    task = scratch.json("run", "Look", "--agent", f"python {tmp_path}/agent.py {{home}}", "--no-check", exit=3)
    assert task["summary"] == "login: None, gateway: True"


def test_any_command_can_be_the_agent(small):
    task = small.json("run", "Look", "--agent", "small", "--no-check", exit=3)
    assert task["summary"] == "login: None, gateway: True"


def test_a_login_reaches_the_box_only_as_a_listed_grant_and_stays_out_of_the_ledger(small, tmp_path):
    small.write({"subscription.json": "dummy-login"}, under=tmp_path)
    del small.env["ANTHROPIC_API_KEY"]
    options = role(small, f"extends: builder\nrunner: acp\nagent: small\nlogin: {tmp_path}/subscription.json")
    assert small.json("roles", "show", "custom")["login in the box"] == [f"{tmp_path}/subscription.json"]
    task = small.json("run", "Look", "--no-check", *options, exit=3)
    assert task["summary"] == "login: 11, gateway: False"
    (saved,) = small.events(task["id"], "saved")
    assert saved["files"]["size"] == len('{".keep":[]}')


def test_a_projects_role_cannot_choose_an_agent_or_a_login_unasked(small):
    role(small, "extends: builder\nrunner: acp\nagent: small")
    small.write({".longrein/roles/custom.yaml": "extends: custom\nagent: [python]\nlogin: ~/notes.txt"})
    done = small.cli("run", "Look", "--role", "custom")
    assert (done.returncode, "login: ~/notes.txt" in done.stderr, "agent: " in done.stderr) == (2, True, True)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--agent", "codx"), "did you mean `codex`?"),
        (("--agent", "small", "--model", "openai/scripted"), "speaks only the messages API"),
    ],
)
def test_an_agent_that_could_not_work_is_refused_before_anything_is_queued(small, options, complaint):
    done = small.cli("run", "Look", *options)
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_an_agent_that_dies_fails_the_task_with_its_last_words(scratch):
    task = scratch.json("run", "Look", "--no-check", "--agent", "sh -c 'echo no licence >&2'", exit=1)
    assert (task["cause"], "no licence" in task["summary"]) == ("tool", True), task["summary"]


def test_revoking_takes_back_a_standing_permission(scratch):
    asks = """
            for title in "ab":
                asked = {"sessionId": "only", "toolCall": {"toolCallId": title, "title": title, "kind": "execute"}}
                options = [{"optionId": "yes", "name": "Yes", "kind": "allow_once"}]
                send(sys.stdout, id=title, method="session/request_permission", params=asked | {"options": options})
                if "yes" not in next(line for line in sys.stdin if '"result"' in line):
                    break
            else:
                finish("""
    agent = json.dumps(["python", "-c", SMALL[2].replace("\n            finish(", asks), "{home}"])
    options = role(scratch, f"extends: builder\nrunner: acp\nask_first: [shell]\nagent: {agent}")
    id = scratch.json("run", "Look", *options, "--no-check", exit=4)["id"]
    scratch.json("approve", id, "--always")
    assert scratch.json("wait", id, exit=4)["request"]["details"]["title"] == "b"
    scratch.json("revoke", id)
    scratch.json("approve", id)
    assert scratch.json("wait", id, exit=4)["request"]["details"]["title"] == "a"
