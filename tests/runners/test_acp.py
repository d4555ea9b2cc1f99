"""Real agents, each from the copy that tests/needs installs, in a box whose only way out is the scripted model."""

import shlex
import uuid
from pathlib import Path
from typing import NamedTuple

import pytest

from longrein.testing import Error, Reply, ScriptedModel, Silence, call, finish
from tests.calc import CHECK, role
from tests.supervisor.crashing import processes_naming
from tests.verbs.toy import running, supervisor

TOOLS = Path(__file__).parents[2] / ".tools"
FIX = "sed -i 's/a - b/a + b/' calc.py"


class Hands(NamedTuple):
    """What one agent calls its tools."""

    name: str
    api: str
    shell_tool: str
    shell_argument: str
    prefix: str

    def shell(self, command):
        more = {"description": uuid.uuid4().hex} if self.name == "opencode" else {}
        return call(self.shell_tool, **{self.shell_argument: command}, **more)

    def create(self, path):
        if self.name == "codex":
            return self.shell(f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\nEND")
        tool, argument = ("write", "filePath") if self.name == "opencode" else ("Write", "file_path")
        return call(tool, content="x", **{argument: str(path)})

    def verb(self, name, /, **arguments):
        return call(self.prefix + name, **arguments)

    def finish(self, outcome="delivered"):
        return self.verb("finish", outcome=outcome, summary="Done.")


CODEX = Hands("codex", "responses", "exec_command", "cmd", "mcp__longrein/")
OPENCODE = Hands("opencode", "chat", "bash", "command", "longrein_")
CLAUDE = Hands("claude", "messages", "Bash", "command", "mcp__longrein__")
pytestmark = pytest.mark.slow


@pytest.fixture
def model():
    with ScriptedModel(strict=False) as model:
        yield model


@pytest.fixture(
    params=[CODEX, *(pytest.param(hands, marks=pytest.mark.opt_in) for hands in (OPENCODE, CLAUDE))],
    ids=lambda hands: hands.name,
)
def hands(request, scratch):
    return installed(scratch, request.param)


@pytest.fixture
def codex(scratch):
    return installed(scratch, CODEX)


def installed(scratch, hands):
    programs = TOOLS / hands.name / "bin"
    assert programs.is_dir(), "bin/test installs the agents"
    scratch.env |= scratch.model.env(hands.api) | {"PATH": f"{programs}:{scratch.env['PATH']}"}
    return hands


def start(scratch, hands, turns, *options):
    """Agents also ask for titles and the like, with no tools; those requests take no turn of the script."""
    left = list(turns)
    scratch.model.script(lambda request: left.pop(0) if request.verbs and left else "I have nothing to add.")
    return scratch.json("run", "Fix add", "--agent", hands.name, "--check", CHECK, "-d", *options, exit=0)["id"]


def heard(scratch):
    """The conversation in the agent's latest request."""
    return [request for request in scratch.model.requests if request.verbs][-1].text


def test_it_fixes_a_bug_with_its_key_outside_and_its_usage_metered(scratch, hands):
    snoop = "cat /proc/*/environ /tmp/longrein-agent-*/*.* | tr '\\0' '\\n' | grep -a -E 'API_KEY|scripted-model'"
    id = start(scratch, hands, [hands.shell(snoop), Reply("", [hands.shell(FIX)], tokens=(70_000, 1)), hands.finish()])
    task = scratch.json("wait", id, exit=0)
    assert (task["files"], task["verified"]) == (["calc.py"], True)
    assert "a + b" in scratch.git("show", f"{task['branch']}:calc.py")
    assert "API_KEY=placeholder" in heard(scratch)
    assert scratch.model.key not in heard(scratch)
    assert task["usage"]["requests"] == len(scratch.model.requests)
    assert task["usage"]["input_tokens"] > 70_000
    assert any("sed -i" in event["text"] for event in scratch.events(id, "reported"))
    assert [event["verb"] for event in scratch.events(id, "call_started")] == ["finish"]


def test_its_false_done_is_caught(scratch, hands):
    id = start(scratch, hands, [hands.shell("sed -i 's/a - b/a * b/' calc.py"), hands.finish()])
    task = scratch.json("wait", id, exit=1)
    assert (task["cause"], task["branch"]) == ("check_failed", None)
    assert "AssertionError" in heard(scratch)


def test_its_write_out_of_scope_fails(scratch, hands):
    outside = Path(scratch.env["HOME"], "escaped")
    writes = f"{FIX}; echo 'pass' > test_calc.py; echo x > {shlex.quote(str(outside))}"
    turns = [hands.shell(writes), hands.shell("cat test_calc.py"), hands.finish()]
    task = scratch.json("wait", start(scratch, hands, turns, "--protect", "test_calc.py"), exit=0)
    assert task["files"] == ["calc.py"]
    assert "test_calc.py" in str(task["refusals"])
    assert "Undone: write test_calc.py" in heard(scratch)
    assert "assert add(2, 3) == 5" in heard(scratch)
    assert not outside.exists()


def test_cancelling_leaves_no_process(scratch, hands):
    mark = uuid.uuid4().hex
    turns = [hands.shell(f"setsid sh -c 'sleep 600; : {mark}' & echo started"), Silence(60)]
    id = start(scratch, hands, turns)
    scratch.until(lambda: running(f"sh -c sleep 600; : {mark}"))
    boxes = processes_naming("", supervisor(scratch, id).children(), "bwrap")
    processes = [process for box in boxes for process in box.children(recursive=True)]
    assert processes_naming(hands.name, processes)
    scratch.cli("cancel", id)
    assert scratch.json("wait", id, exit=1)["outcome"] == "cancelled"
    assert [process for process in processes if process.is_running()] == []


def test_after_a_crash_it_loads_its_conversation_and_goes_on(scratch, hands):
    turns = [hands.shell(f"{FIX}; echo remember-$((6 * 7))"), hands.shell("echo second-$((6 * 7))")]
    id = start(scratch, hands, [*turns, Silence(60), hands.finish()])
    scratch.until(lambda: any("second-42" in request.text for request in scratch.model.requests))
    supervisor(scratch, id).kill()
    assert scratch.json("wait", id, exit=0)["files"] == ["calc.py"]
    assert "remember-42" in heard(scratch)
    assert "stopped and started again" in heard(scratch)


def test_a_permission_that_the_role_asks_first_for_is_parked_and_covers_one_call(scratch, hands):
    options = role(scratch, "extends: builder\nask_first: [shell]")
    id = start(scratch, hands, [*(hands.shell(FIX) for _ in range(3)), hands.finish()], *options)
    task = scratch.json("wait", id, exit=4)
    assert (task["files"], "sed -i" in task["waiting_on"]) == ([], True)
    scratch.cli("approve", id)
    assert scratch.json("wait", id, exit=4)["files"] == ["calc.py"]
    scratch.cli("reject", id)
    scratch.json("wait", id, exit=0)


def test_a_permission_that_the_role_lacks_is_refused(scratch, hands):
    options = role(scratch, "extends: builder\nverbs: [read, edit, finish]")
    task = scratch.json("wait", start(scratch, hands, [hands.shell(FIX), hands.finish("gave_up")], *options), exit=3)
    assert task["files"] == []
    assert "no verb `shell`" in str(task["refusals"])


def test_its_own_editing_tool_is_answered_from_the_write_scope(scratch, hands):
    turns = [hands.create(scratch.repo / "new.py"), hands.create(scratch.repo / "LICENSE"), hands.finish("gave_up")]
    id = start(scratch, hands, turns, *role(scratch, "extends: builder\nwrite: ['*.py']"))
    task = scratch.json("wait", id, exit=3)
    assert (task["files"], "LICENSE" in str(task["refusals"])) == (["new.py"], True)
    assert "Undone" not in heard(scratch)


def test_it_delegates_and_hears_a_steer(scratch, codex):
    def steer_meanwhile(_):
        scratch.cli("steer", scratch.json("ls")[-1]["id"], "Mind the gap.")
        return codex.finish("answered")

    scratch.model.script([finish("answered", "The child found it.")], when="Study add")
    options = role(scratch, "extends: researcher\nverbs: [delegate, finish]\ndelegates: [researcher]")
    turns = [steer_meanwhile, codex.verb("delegate", tasks=[{"role": "researcher", "goal": "Study add"}])]
    task = scratch.json("wait", start(scratch, codex, [*turns, codex.finish("gave_up")], *options), exit=3)
    assert len(task["children"]) == 1
    assert "Mind the gap." in heard(scratch)
    assert "The child found it." in heard(scratch)


def test_its_question_parks_the_task_and_the_answer_reaches_it(scratch, codex):
    options = role(scratch, "extends: builder\nverbs: [ask, finish]")
    turns = [codex.verb("ask", question="Which number?"), codex.finish("gave_up")]
    id = start(scratch, codex, turns, *options)
    assert scratch.json("wait", id, exit=4)["waiting_on"].endswith("Which number?")
    scratch.cli("answer", id, "42 it is")
    scratch.json("wait", id, exit=3)
    assert "42 it is" in heard(scratch)


def test_the_budget_parks_it_and_an_outage_is_waited_out(scratch, codex):
    options = role(scratch, "extends: builder\nlimits: {turns: 2}")
    id = start(scratch, codex, [codex.shell(FIX), Error(529), codex.shell("ls"), codex.finish()], *options)
    task = scratch.json("wait", id, exit=4)
    assert (task["usage"]["requests"], task["files"]) == (2, ["calc.py"])
    scratch.cli("approve", id)
    scratch.json("wait", id, exit=0)


def test_the_gateway_serves_only_the_tasks_model_and_no_tool_of_the_providers(scratch, codex):
    scratch.write({"ask.py": ASK})
    scratch.json("wait", start(scratch, codex, [codex.shell("python ask.py"), codex.finish("gave_up")]), exit=3)
    (own,) = (request.body for request in scratch.model.requests if request.opening == "Mine")
    assert (own["model"], own["tools"]) == ("scripted", [])
    assert "responses 200\nfiles 404" in heard(scratch)


ASK = """
import http.client, json, os
body = {"model": "dearest", "tools": [{"type": "web_search"}], "input": [{"role": "user", "content": "Mine"}]}
for path in ("responses", "files"):
    line = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    line.request("POST", f"/v1/{path}", json.dumps(body))
    print(path, line.getresponse().status)
"""
