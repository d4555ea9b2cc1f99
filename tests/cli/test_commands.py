import json
import os
import pkgutil
import pty
import signal
import stat
import subprocess
import uuid
import zipfile
from contextlib import suppress
from unittest.mock import patch

import apsw
import pytest

from longrein import runners
from longrein.client import Client
from longrein.core.errors import Problem
from longrein.settings import extensions
from longrein.settings.places import Places
from longrein.settings.roles import Roles
from longrein.store import packing
from longrein.testing import Reply, call, finish
from tests.calc import CHECK, DONE, FIX, GIVE_UP, WRONG_FIX, role, run, shell
from tests.remains import kept
from tests.supervisor.crashing import Gate, processes_naming


def held(scratch, *before):
    """Starts a task, and returns its id once it is in the middle of a long command."""
    marker = uuid.uuid4().hex
    scratch.model.script([*before, shell(f"touch begun; exec -a {marker} sleep 600")])
    id = scratch.json("run", "Fix add", "--check", CHECK, "-d", exit=0)["id"]
    scratch.until(lambda: processes_naming(marker, program="sleep"))
    return id


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ([" "], "goal is empty"),
        (["x", "--model", "antropic/a"], "did you mean `anthropic`"),
        (["x", "--model", "gpt"], "provider/model"),
        (["x", "--model", "github/x"], "is not a model"),
        (["x", "--model", "deepseek/a"], "DEEPSEEK_API_KEY"),
        (["x", "--role", "bilder"], "did you mean `builder`"),
        (["x", "--role", "broken"], "unknown key `wirte`; did you mean `write`"),
        (["x", "--protect", "*.{js,ts}"], "one glob for each choice"),
        (["x", "--protect", "."], "`**` for everything"),
        (["x", "--protect", "../x"], "without `..`"),
        (["x", "--role", "windows"], "separate folders with `/`"),
        (["x", "--base", "nowhere"], "names no commit"),
        (["x", "--budget", "-1"], "budget"),
        (["x", "--check", "true", "--no-check"], "not both"),
    ],
)
def test_bad_input_gets_one_sentence_and_queues_nothing(scratch, args, words):
    role(scratch, "wirte: []", "broken")
    role(scratch, r"hide: ['config\prod\**']", "windows")
    done = scratch.cli("run", *args)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert words in done.stderr
    assert scratch.json("ls") == []


@pytest.mark.parametrize(
    ("line", "meant"),
    [("verbs: [raed, finish]", "read"), ("runner: agnet", "agent"), ("ask_first: [shel]", "shell")],
)
def test_an_unknown_verb_or_runner_is_refused_also_in_a_role_that_may_be_started(scratch, line, meant):
    role(scratch, f"extends: builder\n{line}", "slip")
    role(scratch, "extends: coordinator\ndelegates: [slip]", "lead")
    for name in ("slip", "lead"):
        done = scratch.cli("run", "x", "--role", name)
        assert done.returncode == 2 and f"did you mean `{meant}`" in done.stderr
    assert scratch.json("ls") == []


def test_the_names_that_a_submission_knows_are_the_real_ones(scratch, model):
    assert {module.name for module in pkgutil.iter_modules(runners.__path__)} == set(extensions.RUNNERS)
    built_in = Roles(Places.find(scratch.home), scratch.repo)
    for name in built_in.names():
        extensions.require(built_in.get(name))
    run(scratch, [GIVE_UP], *role(scratch, "extends: builder\nverbs: ['*']\ndelegates: [builder]"), exit=3)
    assert set(model.requests[0].verbs) == set(extensions.VERBS)


def test_a_branch_that_is_in_the_way_of_delivery_is_named_before_any_work(scratch):
    scratch.git("branch", "longrein")
    done = scratch.cli("run", "x")
    assert done.returncode == 2 and "git branch -m" in done.stderr and scratch.json("ls") == []


def test_a_dry_run_lists_the_program_folders_that_the_box_would_mount(scratch, tmp_path):
    (tmp_path / "tools").mkdir()
    scratch.env["PATH"] += f":{tmp_path}/tools"
    listed = scratch.json("run", "x", "--dry-run", exit=0)["programs (read-only)"]
    assert {"/usr", f"{tmp_path}/tools"} <= set(listed)
    assert f"{tmp_path}/tools" in scratch.cli("run", "x", "--dry-run").stdout


def test_with_no_key_the_error_says_how_to_give_one(scratch):
    scratch.env = {name: value for name, value in scratch.env.items() if not name.endswith(("_KEY", "_MODEL"))}
    done = scratch.cli("run", "x")
    assert done.returncode == 2 and "ANTHROPIC_API_KEY" in done.stderr
    assert scratch.json("run", "x", "--dry-run", exit=0)["can write"] == ["**"]


def test_a_key_from_login_is_used_and_stays_out_of_the_state(scratch, model, tmp_path):
    config = f'[providers.anthropic]\nbase_url = "{model.url}"\nkey_file = "{tmp_path}/key"\n'
    scratch.write({"config.toml": config}, under=scratch.home)
    del scratch.env["ANTHROPIC_API_KEY"]
    assert scratch.cli("login", "anthropic", input=f"{model.key}\n").returncode == 0
    run(scratch, [FIX, DONE], exit=0)
    assert stat.S_IMODE((tmp_path / "key").stat().st_mode) == 0o600
    assert model.key.encode() not in kept(scratch)
    scratch.env["ANTHROPIC_BASE_URL"] = f"{model.url}/elsewhere"
    assert "no key" in scratch.cli("run", "x").stderr


def test_the_state_is_for_its_owner_only(scratch):
    run(scratch, [FIX, DONE], exit=0)
    state = scratch.home / "state"
    assert [path.name for path in (state, *state.iterdir()) if path.stat().st_mode & 0o077] == []


def test_detaching_fails_loudly_when_the_supervisor_cannot_start(scratch):
    (scratch.home / "state/supervisor.sock").mkdir(parents=True)
    (scratch.home / "state/supervisor.pid").mkdir()
    done = scratch.cli("run", "Fix add", "-d")
    assert done.returncode == 1 and "supervisor cannot start" in done.stderr and "Is a directory" in done.stderr
    assert scratch.json("ls") == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_closing_the_terminal_changes_nothing(scratch, model, how):
    model.script([shell("sleep 0.5"), FIX, DONE])
    argv = scratch.argv("run", "Fix add", "--check", CHECK)
    with subprocess.Popen(argv, cwd=scratch.repo, env=scratch.env, stdout=subprocess.PIPE, process_group=0) as process:
        id = process.stdout.readline().split()[0].decode()
        os.killpg(process.pid, how)
    assert scratch.json("wait", id[:4], exit=0)["outcome"] == "delivered"


def test_cancel_keeps_the_work_even_of_the_command_that_it_cuts_short(scratch):
    id = held(scratch, FIX, shell("git commit -qam Fix"))
    task = scratch.json("cancel", id, exit=0)
    assert (task["state"], task["files"]) == ("cancelled", ["begun", "calc.py"])
    assert scratch.cli("wait", id).returncode == 1
    scratch.json("apply", id, exit=0)
    assert "a + b" in (scratch.repo / "calc.py").read_text()


def test_a_paused_task_goes_on_from_its_last_checkpoint(scratch, model):
    id = held(scratch, FIX)
    assert scratch.json("pause", id, exit=0)["state"] == "paused"
    model.script([None, None, DONE])
    scratch.json("resume", id, exit=0)
    assert scratch.json("wait", id, exit=0)["files"] == ["calc.py"]
    assert "interrupted" in model.requests[-1].last


def test_a_task_that_asked_for_nothing_cannot_be_approved(scratch):
    done = scratch.cli("approve", held(scratch))
    assert done.returncode == 2 and "asked for nothing" in done.stderr


def test_apply_merges_the_branch_into_a_checkout_that_moved_on(scratch):
    task = run(scratch, [FIX, DONE], exit=0)
    scratch.commit({"other": "x"})
    assert scratch.json("apply", task["id"], exit=0)["merged"]
    assert task["branch"] in scratch.git("branch", "--merged")
    assert scratch.json("apply", task["id"], exit=0)["files"] == []


def test_apply_keeps_uncommitted_work_in_the_same_file(scratch):
    mine = (scratch.repo / "calc.py").read_text() + "\n\ndef mine():\n    pass\n"
    scratch.write({"calc.py": mine})
    task = run(scratch, [FIX, DONE], exit=0)
    scratch.json("apply", task["id"], exit=0)
    assert (scratch.repo / "calc.py").read_text() == mine.replace("a - b", "a + b")


def test_apply_keeps_a_private_file_private_and_swaps_files_folders_and_links(scratch):
    scratch.commit({"folder/a": "a", "file": "f", "real/kept": "k"})
    (scratch.repo / "link").symlink_to("real")
    (scratch.repo / "calc.py").chmod(0o600)
    swap = shell("rm -r folder file link; mkdir file; echo 1 | tee folder file/b link")
    scratch.json("apply", run(scratch, [FIX, swap, GIVE_UP], exit=3)["id"], exit=0)
    assert stat.S_IMODE((scratch.repo / "calc.py").stat().st_mode) == 0o600
    assert [(scratch.repo / name).read_text() for name in ("folder", "file/b", "link")] == ["1\n"] * 3
    assert os.listdir(scratch.repo / "real") == ["kept"] and not list(scratch.repo.glob(".longrein*"))


def test_apply_loses_no_file_when_one_cannot_be_written(scratch):
    task = run(scratch, [FIX, shell("seq 200000 >> test_calc.py"), GIVE_UP], exit=3)
    argv = ["prlimit", f"--fsize={2**20}", *scratch.argv("apply", task["id"])]
    done = subprocess.run(argv, cwd=scratch.repo, env=scratch.env, capture_output=True, text=True)
    assert done.returncode == 1 and "too large" in done.stderr
    assert scratch.git("status", "--porcelain") == ""


def test_apply_changes_nothing_on_a_conflict(scratch):
    task = run(scratch, [FIX, call("write", path="new", content="x"), DONE], exit=0)
    scratch.write({"calc.py": "def add(a, b):\n    return sum((a, b))\n"})
    done = scratch.cli("apply", task["id"])
    assert done.returncode == 1 and "calc.py" in done.stderr
    assert scratch.git("status", "--porcelain") == " M calc.py"


@pytest.mark.parametrize(
    "tampering",
    [
        "UPDATE events SET body = CAST('=' || replace(unpacked(body), 'failed', 'passed') AS BLOB)",
        "DELETE FROM events WHERE kind = 'returned'",
        "DELETE FROM events WHERE kind = 'ended'",
        "UPDATE blobs SET data = CAST('=forged' AS BLOB)",
        "UPDATE tasks SET record = replace(record, '\"error\"', '\"delivered\"')",
    ],
)
def test_audit_finds_any_change_to_the_evidence(scratch, tampering):
    id = run(scratch, [WRONG_FIX, DONE], exit=1)["id"]
    assert scratch.json("audit", id, exit=0)["ok"]
    db = apsw.Connection(str(scratch.home / "state/longrein.db"))
    db.create_scalar_function("unpacked", packing.unpack)
    db.execute(tampering)
    assert scratch.json("audit", id, exit=1)["problems"]


def test_a_bundle_is_verified_without_the_store(scratch, tmp_path):
    id = run(scratch, [FIX, DONE], exit=0)["id"]
    head, bundle = scratch.json("audit", id)["head"], scratch.json("export", id, "-o", str(tmp_path / "a.zip"))["path"]
    scratch.env["LONGREIN_HOME"] = str(tmp_path / "elsewhere")
    assert scratch.json("audit", bundle, exit=0)["head"] == head
    with zipfile.ZipFile(bundle) as source, zipfile.ZipFile(tmp_path / "b.zip", "w") as forged:
        for name in source.namelist():
            forged.writestr(name, source.read(name).replace(b"a + b", b"a * b"))
    assert not scratch.json("audit", str(tmp_path / "b.zip"), exit=1)["ok"]


def test_control_characters_never_reach_the_terminal(scratch, model):
    evil = "\x1b]0;owned\x07\x9b2J\r\u202e"
    model.script(
        [
            Reply(evil, [call("write", path=f"f{evil}", content=evil), shell(f"cat f*; echo '{evil}'")]),
            finish(summary=evil),
        ]
    )
    primary, secondary = pty.openpty()
    argv = scratch.argv("run", f"Goal {evil}", "--no-check")
    with subprocess.Popen(argv, cwd=scratch.repo, env=scratch.env, stdout=secondary) as process:
        os.close(secondary)
        drawn = b""
        with suppress(OSError):  # A terminal ends with an error.
            while part := os.read(primary, 2**16):
                drawn += part
    assert process.returncode == 0
    shown = drawn.decode()
    id = scratch.json("ls")[0]["id"]
    for args in (
        ["ls"],
        ["show", id],
        ["show", id, "--json"],
        ["log", id, "--full"],
        ["log", id, "--json"],
        ["diff", id],
    ):
        shown += scratch.cli(*args).stdout
    assert "owned" in shown and "turns" in shown
    assert not [mark for mark in ("\x1b]", "\x07", "\x9b", "\u202e") if mark in shown]


def test_a_projects_role_widens_nothing_until_it_is_trusted_and_again_after_it_changes(scratch):
    scratch.write({".longrein/roles/builder.yaml": "extends: builder\nwrite: [calc.py]\n"})
    run(scratch, [FIX, DONE], exit=0)
    for usd in (50, 60):
        scratch.write({".longrein/roles/builder.yaml": f"extends: builder\nlimits: {{usd: {usd}}}\n"})
        done = scratch.cli("run", "x", "--dry-run")
        assert done.returncode == 2 and "roles trust" in done.stderr
        assert f"limits: usd {usd}" in scratch.cli("roles", "trust").stdout
        assert f"${usd}" in scratch.json("run", "x", "--dry-run", exit=0)["limits"]


def test_a_project_cannot_set_a_providers_address(scratch):
    scratch.write({".longrein/config.toml": '[providers.anthropic]\nbase_url = "http://127.0.0.1:1"\n'})
    assert "only be set in your own" in scratch.cli("run", "x").stderr


def test_init_writes_down_the_checks_that_it_finds(scratch):
    scratch.write({"package.json": json.dumps({"scripts": {"test": "jest"}})})
    assert scratch.json("init")["checks"] == ["pytest -q", "npm test"]
    (scratch.repo / "package.json").unlink()
    assert scratch.json("run", "x", "--dry-run")["checks"] == ["pytest -q", "npm test"]


def test_doctor_finds_nothing_wrong_with_a_working_machine(scratch):
    assert {"box", "model", "store"} <= {found["name"] for found in scratch.json("doctor", exit=0)}


def test_the_demo_delivers_catches_and_refuses(scratch):
    delivered, caught, refused, *_ = scratch.json("demo", exit=0)
    assert delivered["verified"] and caught["cause"] == "check_failed" and refused["refusals"]


@pytest.mark.parametrize(
    ("name", "node", "asks"), [("fix", "builder", "takes the place"), ("ship", "wide", "your role")]
)
def test_a_projects_workflow_needs_trust_to_shadow_another_or_to_start_a_wide_role(scratch, name, node, asks):
    role(scratch, "extends: builder\nhosts: [deploy.example]", "wide")
    scratch.write({f".longrein/workflows/{name}.yaml": f"nodes: [{{id: a, role: {node}}}]"})
    dry_run = ("run", "x", "--workflow", name, "--dry-run")
    assert asks in scratch.cli(*dry_run).stderr
    assert asks in scratch.cli("roles", "trust").stdout
    assert scratch.cli(*dry_run).returncode == 0


def test_a_rejected_key_gives_way_to_one_from_login_and_wait_changes_no_key(scratch, model, tmp_path):
    config = f'[providers.anthropic]\nbase_url = "{model.url}"\nkey_file = "{tmp_path}/key"\n'
    scratch.write({"config.toml": config}, under=scratch.home)
    scratch.env["ANTHROPIC_API_KEY"] = "a-key-that-was-revoked"
    gate = Gate(FIX)
    id = run(scratch, [gate, DONE], exit=4)["id"]
    scratch.cli("login", "anthropic", input=model.key)
    scratch.json("approve", id, exit=0)
    scratch.until(lambda: gate.arrived)
    scratch.env["ANTHROPIC_API_KEY"] = "of-another-account"
    with patch.dict(os.environ, scratch.env), Client(scratch.repo, home=scratch.home) as client:
        with pytest.raises(TimeoutError):
            client.wait(id, 0.5)
        gate.open()
        assert client.wait(id).outcome == "delivered"
    model.rejected.clear()


def test_a_value_that_could_not_be_read_back_is_never_recorded(scratch):
    id = run(scratch, [call("ask", question="Shall I?"), FIX, DONE], exit=4)["id"]
    with Client(scratch.repo, home=scratch.home) as client, pytest.raises(Problem, match="cannot be recorded"):
        client.reject(id, None)
    scratch.json("answer", id, "Yes", exit=0)
    assert scratch.json("wait", id, exit=0)["verified"]
