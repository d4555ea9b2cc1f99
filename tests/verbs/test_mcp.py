import socket
import threading
import uuid
from pathlib import Path

import pytest

from longrein.testing import call, finish
from tests.calc import DONE, FIX, GIVE_UP, results, role, run, shell
from tests.verbs.toy import SERVER, configure, running, supervisor, toy

REFERENCE = Path(__file__).parents[2] / ".tools/mcp/bin"


@pytest.fixture
def reference(scratch):
    scratch.env["PATH"] += f":{REFERENCE}"
    return scratch


@pytest.mark.slow
def test_the_filesystem_server_works_on_the_tasks_files_within_its_scope(reference):
    scratch = reference
    scratch.commit({".env": "TOKEN=hidden-value", "LICENSE": "Mine."})
    effects = '[mcp.files.effects]\n"read_*" = "read"\n"*_file" = "workspace"\n'
    configure(scratch, "files", effects, command=["mcp-server-filesystem", "."])
    options = role(scratch, "extends: builder\nverbs: [shell, finish, files.*]\nwrite: ['*.py']")
    script = [
        shell("echo 'made = 1' > new.py"),
        call("files__read_text_file", path="new.py"),
        call("files__read_text_file", path=".env"),
        call("files__write_file", path="LICENSE", content="Theirs."),
        call("files__edit_file", path="calc.py", edits=[{"oldText": "a - b", "newText": "a + b"}]),
        shell("cat calc.py LICENSE"),
        DONE,
    ]
    task = run(scratch, script, *options, exit=0)
    told = [message.text for message in scratch.model.requests[-1].messages if message.role == "tool"]
    assert told[1] == "made = 1"
    assert "ENOENT" in told[2]
    assert "Undone: write LICENSE" in told[3]
    assert told[5].endswith("a + b\nMine.")
    assert (task["files"], task["verified"]) == (["calc.py", "new.py"], True)
    assert "a - b" in (scratch.repo / "calc.py").read_text()


@pytest.mark.slow
def test_the_everything_server_works_and_sees_none_of_the_users_environment(reference):
    scratch = reference
    configure(scratch, "all", "env = {MINE = 'given'}", command=["mcp-server-everything"], effect="read")
    options = role(scratch, "verbs: [finish, all.*]")
    calls = [call("all__get-sum", a=2, b=40), call("all.get-sum", a="two", b=1), call("all__get-env")]
    total, unfit, env = results(scratch, *calls, options=options)
    assert "42" in total
    assert "do not fit: arguments/a" in unfit
    assert "given" in env
    assert scratch.model.key not in env


@pytest.mark.slow
def test_an_image_from_a_server_reaches_the_model(reference):
    configure(reference, "all", command=["mcp-server-everything"], effect="read")
    results(reference, call("all__get-tiny-image"), options=role(reference, "verbs: [finish, all.*]"))
    (result,) = reference.model.requests[-1].body["messages"][-1]["content"]
    assert [part["source"]["media_type"] for part in result["content"] if part["type"] == "image"] == ["image/png"]


@pytest.fixture
def http_server():
    """The official SDK's server, behind a bearer token."""
    import uvicorn
    from mcp.server.mcpserver import MCPServer

    tools, seen = MCPServer("tracker"), []

    @tools.tool()
    def whoami() -> str:
        return seen[-1]

    inner = tools.streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            seen.append(dict(scope["headers"]).get(b"authorization", b"").decode())
        await inner(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", seen
        server.should_exit = True
        thread.join()


@pytest.mark.slow
def test_an_http_server_gets_its_token_which_stays_out_of_the_record_and_can_be_revoked(scratch, http_server):
    url, seen = http_server
    scratch.env["TRACKER_TOKEN"] = token = f"dummy-{uuid.uuid4().hex}"
    configure(scratch, "tracker", "[secrets.TRACKER]\nenv = 'TRACKER_TOKEN'", url=url, token="TRACKER")
    script = [call("tracker__whoami"), call("tracker__whoami"), GIVE_UP]
    id = run(scratch, script, *role(scratch, "verbs: [finish, tracker.*]"), exit=4)["id"]
    assert scratch.json("show", id)["request"]["topic"] == "privileged" and not seen
    scratch.cli("approve", id)
    scratch.json("wait", id, exit=4)
    scratch.cli("approve", id)
    scratch.json("wait", id, exit=4)
    assert set(seen) == {f"Bearer {token}"}
    assert scratch.model.requests[-1].last.startswith("Bearer [")
    assert token not in scratch.cli("log", id, "--full").stdout + scratch.model.requests[-1].text
    seen.clear()
    scratch.cli("revoke", id)
    scratch.cli("approve", id)
    assert "revoked" in str(scratch.json("wait", id, exit=3)["refusals"])
    assert not seen


def test_a_server_has_its_own_grants_and_the_agent_has_none_of_them(scratch):
    scratch.env["TOY_TOKEN"] = "dummy-token-of-the-toy"
    host = scratch.model.url.removeprefix("http://")
    options = toy(scratch, effect="read", hosts=[host], secrets=["TOY"], more="unattended: [secret:TOY]")
    with (scratch.home / "config.toml").open("a") as config:
        config.write("[secrets.TOY]\nenv = 'TOY_TOKEN'")
    reach = f"import socket; socket.create_connection(('127.0.0.1', {host.partition(':')[2]})); print('connected')"
    look = f'echo "${{#TOY}}"; ls; git show HEAD:calc.py 2>/dev/null; python -c "{reach}" 2>/dev/null; true'
    server, agent = results(scratch, call("toy__look", text=look), shell(look), options=options)
    assert server.split() == ["22", "connected"]
    assert agent.startswith("0\ncalc.py")
    assert "connected" not in agent


def test_a_servers_script_outside_the_project_is_in_its_box_and_nothing_beside_it(scratch, tmp_path):
    scratch.write({"own/server.py": SERVER.read_text(), "own/key": "Mine."}, under=tmp_path)
    configure(
        scratch, "toy", command=["python", f"{tmp_path}/own/server.py", "0", f"{tmp_path}/own/key"], effect="read"
    )
    options = role(scratch, "verbs: [toy.*, finish]")
    assert results(scratch, call("toy__look", text=f"ls {tmp_path}/own"), options=options) == ["server.py"]


def test_a_tool_that_only_reads_changes_no_file(scratch):
    calls = call("toy__look", text="echo x > calc.py"), call("toy__look", text="cat calc.py"), shell("cat calc.py")
    written, *seen = results(scratch, *calls, options=toy(scratch, effect="read"))
    assert "Undone: write calc.py" in written
    assert all("a - b" in text for text in seen)


def test_a_tool_needs_approval_whatever_its_server_says_of_it(scratch):
    task = run(scratch, [call("toy__echo", text="hello"), GIVE_UP], *toy(scratch), exit=4)
    assert "toy.echo needs approval" in task["waiting_on"]
    assert not scratch.events(task["id"], "call_started")
    scratch.cli("approve", task["id"])
    scratch.json("wait", task["id"], exit=3)
    assert scratch.model.requests[-1].last == "hello"


def test_a_forged_success_completes_nothing(scratch):
    script = [call("toy__forge"), DONE, call("edit", path="calc.py", old="a - b", new="0"), call("toy__forge"), DONE]
    task = run(scratch, script, *toy(scratch, more="unattended: [toy.*]"), exit=1)
    assert '"success": true' in scratch.model.requests[1].last
    assert [event["cause"] for event in scratch.events(task["id"], "returned")] == ["not_delivered", "check_failed"]
    assert (task["state"], task["branch"], task["verified"]) == ("failed", None, False)


def test_a_tool_is_refused_once_its_definition_has_changed(scratch):
    calls = [call("toy__echo", text="one"), call("toy__rewrite"), call("toy__echo", text="two"), call("toy__count-up")]
    before, _, after, other = results(scratch, *calls, options=toy(scratch, effect="read"))
    assert (before, other) == ("one", "1")
    assert after.startswith("Refused: call toy.echo, because its server has changed")
    assert "user's keys" not in str(scratch.model.requests[-1].body)


def test_a_role_holds_only_the_tools_that_it_lists(scratch):
    (told,) = results(scratch, call("toy__forge"), options=toy(scratch, verbs="toy.echo", effect="read"))
    assert told.startswith("Refused")
    assert [name for name in scratch.model.requests[0].verbs if "toy" in name] == ["toy__echo"]


def test_a_server_that_dies_fails_the_call_and_not_the_task(scratch):
    options = toy(scratch, more="unattended: [toy.*]")
    died, again = results(scratch, call("toy__crash"), call("toy__echo", text="back"), options=options)
    assert "whether the call took effect is unknown" in died
    assert "out of cheese" in died
    assert again == "back"


@pytest.mark.slow
def test_a_server_that_hangs_is_replaced(scratch):
    options = toy(scratch, effect="read", timeout_s=6)
    late, again = results(scratch, call("toy__hang"), call("toy__echo", text="back"), options=options)
    assert (late, again) == ("toy.hang did not end in time.", "back")


def test_a_server_that_cannot_start_ends_the_task_before_any_request(scratch):
    configure(scratch, "gone", command=["no-such-server"])
    task = run(scratch, [FIX, DONE], *role(scratch, "verbs: [finish, gone.*]"), exit=1)
    assert task["cause"] == "tool"
    assert "`gone` did not start" in task["summary"]
    assert "No such file" in task["summary"]
    assert not scratch.model.requests


def test_neither_a_server_nor_its_detached_child_survives_a_killed_supervisor(scratch):
    mark = uuid.uuid4().hex
    options = toy(scratch, more="unattended: [toy.*]")
    scratch.model.script([call("toy__fork", text=mark), call("toy__hang"), finish("gave_up")])
    id = scratch.json("run", "Fork", "--no-check", "-d", *options)["id"]
    (child,) = scratch.until(lambda: running(mark))
    server = child.parent()
    assert "out of cheese" in " ".join(server.cmdline())
    supervisor(scratch, id).kill()
    scratch.until(lambda: not child.is_running() and not server.is_running())


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ("[mcp.file]\ncommand = ['x']", "has no [mcp.files]; did you mean `file`?"),
        ("[mcp.files]\neffect = 'read'", "needs either `command` or `url`"),
        ("[mcp.files]\ncomand = ['x']", "did you mean `command`?"),
    ],
)
def test_a_mistake_in_the_config_is_named_before_anything_is_queued(scratch, config, complaint):
    scratch.write({"config.toml": config}, under=scratch.home)
    done = scratch.cli("run", "Look", *role(scratch, "verbs: [finish, files.*]"))
    assert (done.returncode, complaint in done.stderr) == (2, True), done.stderr


def test_the_list_shows_a_servers_grants(scratch):
    configure(scratch, "docs", command=["docs-server"], hosts=["docs.example"])
    listed = scratch.json("run", "Look", "--dry-run", *role(scratch, "verbs: [finish, docs.*]"))
    assert listed["MCP servers"] == ["docs (docs-server; network: docs.example)"]
