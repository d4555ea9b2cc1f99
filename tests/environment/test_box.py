import shutil
import socket
import subprocess
import sys
import sysconfig

import psutil
import pytest

from longrein.environment.box.commands import MAX_STORED_BYTES
from longrein.testing import call
from tests.calc import DONE, FIX, GIVE_UP, results, run, shell


def test_a_box_that_cannot_start_is_an_error_and_no_model_is_asked(scratch, model, tmp_path):
    scratch.write({"bin/bwrap": "#!/bin/sh\necho 'bwrap: loopback: Failed RTM_NEWADDR' >&2\nexit 1\n"}, under=tmp_path)
    (tmp_path / "bin/bwrap").chmod(0o755)
    scratch.env["PATH"] = f"{tmp_path}/bin:{scratch.env['PATH']}"
    task = run(scratch, [FIX, DONE], exit=1)
    assert (task["outcome"], task["cause"], model.requests) == ("error", "environment", [])
    assert "AppArmor" in task["summary"]
    assert "bwrap-userns-restrict" in scratch.cli("doctor").stdout


def test_the_box_has_no_home_no_state_no_variables_and_no_network(scratch, tmp_path):
    scratch.write({"user/canary": "x"}, under=tmp_path)
    scratch.env["CANARY"] = "canary-value"
    with socket.create_server(("127.0.0.1", 0)) as server:
        home, state, variables, network = results(
            scratch,
            shell("ls -A ~; cat /etc/shadow"),
            shell(f"ls {scratch.home}"),
            shell("env; cat /proc/*/environ"),
            shell(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"),
        )
    assert home.startswith("cat: /etc/shadow: No such file")
    assert "No such file" in state
    assert "PATH=" in variables and "canary-value" not in variables and scratch.model.key not in variables
    assert "refused" in network


def test_commands_that_would_wait_for_ever_end_promptly(scratch):
    commands = ("sleep 600 & echo up", "echo x >> calc.py; git commit -a", "cat", "git log", "kill -9 1 -1; echo alive")
    up, commit, cat, log, alive = results(scratch, *(shell(command, timeout_s=20) for command in commands))
    assert (up, cat, alive) == ("up", "(no output)", "alive")
    assert "empty commit message" in commit and "Add files" in log


def test_a_command_is_stopped_at_its_time_limit_and_no_process_outlives_the_task(scratch):
    (said,) = results(scratch, shell("setsid sleep 987.65 & echo begun; sleep 600", timeout_s=3))
    assert said == "begun\n[stopped after 3 s]"
    assert not [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "987.65"]]
    assert not list((scratch.home / "state/boxes").iterdir())


def test_a_read_only_role_cannot_write_through_the_shell(scratch):
    task = run(scratch, [shell("echo x > calc.py; cat calc.py"), GIVE_UP], "--role", "researcher", "--no-check")
    assert "a - b" in scratch.model.requests[1].last
    assert task["files"] == [] and "Read-only" in task["refusals"][0]["what"]


def test_endless_output_is_cut_and_the_cut_is_recorded(scratch, model):
    task = run(scratch, [shell("yes"), GIVE_UP], "--no-check")
    ended = scratch.events(task["id"], "call_ended")[0]
    assert ended["dropped"] > 0 and ended["output"]["size"] < MAX_STORED_BYTES + 100
    assert len(model.requests[1].last) < 31_000 and "stopped for printing" in model.requests[1].last


def test_a_long_output_is_stored_whole_and_the_model_gets_its_ends_and_its_address(scratch, model):
    task = run(scratch, [shell("seq 100000"), GIVE_UP], "--no-check")
    ended, said = scratch.events(task["id"], "call_ended")[0], model.requests[1].last
    assert ended["content"].split() == [str(n) for n in range(1, 100_001)]
    assert said.startswith("1\n2\n") and said.endswith("100000") and ended["output"]["sha256"][:16] in said


def test_an_editable_install_imports_the_workspace_and_not_the_checkout(empty):
    empty.commit({"src/pkg/__init__.py": "VALUE = 1\n", ".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", empty.repo / ".venv"], check=True)
    site = sysconfig.get_path("purelib", vars={"base": empty.repo / ".venv"})
    empty.write({f"{site}/pkg.pth": f"{empty.repo}/src\n"})
    check = ".venv/bin/python -c 'import pkg; assert pkg.VALUE == 1'"
    task = run(
        empty, [call("write", path="src/pkg/__init__.py", content="VALUE = 2\n"), DONE], "--check", check, exit=1
    )
    assert task["checks"] == [{"command": check, "before": "passed", "after": "failed"}]


@pytest.mark.slow
def test_uv_run_uses_the_projects_virtualenv_as_it_is(scratch, tmp_path):
    uv = subprocess.check_output(["uv", "run", "--no-project", "sh", "-c", "echo $UV"], text=True).strip()
    (tmp_path / "tools").mkdir()
    shutil.copy(uv, tmp_path / "tools")
    scratch.env["PATH"] += f":{tmp_path}/tools"
    build = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
    scratch.commit({"pyproject.toml": f'[project]\nname = "calc"\nversion = "1"\n{build}'})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", scratch.repo / ".venv"], check=True)
    task = run(scratch, [FIX, DONE], "--check", "uv run python test_calc.py", exit=0)
    assert task["files"] == ["calc.py"]


def test_everyday_tools_work_in_the_default_box(scratch, tmp_path):
    (tmp_path / "tools").mkdir()
    shutil.copy(
        subprocess.check_output(["uv", "run", "--no-project", "sh", "-c", "echo $UV"], text=True).strip(),
        tmp_path / "tools",
    )
    scratch.env["PATH"] += f":{tmp_path}/tools"
    scratch.commit({"package.json": '{"scripts": {"test": "node -e \\"console.log(6 * 7)\\""}}'})
    commands = (
        "uv venv -q /tmp/a && /tmp/a/bin/python -V",
        "python -m venv --without-pip .venv && .venv/bin/python -V",
        "sed -i s/-/+/ calc.py && pytest -q",
        "npm test",
        "python -c 'import multiprocessing as m; print(m.Pool(2).map(abs, [-1, -2]))'",
        "git commit -qam Fix && git log -1 --format='%an: %s'",
    )
    said = results(scratch, *map(shell, commands))
    for text, expected in zip(
        said, ("Python 3", "Python 3", "1 passed", "42", "[1, 2]", "Scratch User: Fix"), strict=True
    ):
        assert expected in text and "exit code" not in text


def test_a_toolchain_in_the_home_folder_is_mounted_without_its_credentials(scratch, tmp_path):
    home = tmp_path / "user"
    scratch.write(
        {".tool/bin/tool": "#!/bin/sh\ncat ~/.tool/lib/data\n", ".tool/lib/data": "works", ".tool/credentials": "x"},
        home,
    )
    (home / ".tool/bin/tool").chmod(0o755)
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/tool").symlink_to(home / ".tool/bin/tool")
    scratch.env["PATH"] += f":{home}/.local/bin:{home}"
    assert results(scratch, shell("tool"), shell("ls -A ~/.tool")) == ["works", "bin\nlib"]


def test_shell_opens_the_box_that_a_task_would_get_and_keeps_nothing(scratch):
    done = scratch.cli("shell", input="rm calc.py; ls; exit 7\n")
    assert (done.stdout, done.returncode) == ("test_calc.py\n", 7)
    assert (scratch.repo / "calc.py").exists()


def test_a_command_that_is_stopped_takes_its_other_process_groups_with_it(scratch):
    looking = shell("grep -l 'slee[p].876' /proc/[0-9]*/cmdline || echo none")
    assert results(scratch, shell("timeout 600 sleep 876; echo", timeout_s=1), looking)[1] == "none"


def test_list_and_search_take_the_globs_that_models_write(scratch):
    files = {"app/[user-id]/page.ts": "hit", "app/b.js": "hit", "c.md": "hit"}
    scratch.commit(files | {".gitignore": "app/[user-id]/out", ".ignore": "*.js"})
    globs = ("**/*.{ts,js}", "app", "./app/", f"{scratch.repo}/app/**")
    listing, searching = (
        [call("list", glob=glob) for glob in globs],
        [call("search", pattern="hit", glob=g) for g in globs],
    )
    odd = (
        call("list", glob="app/[user-id]/*"),
        call("write", path="~/x", content=""),
        call("read", path="c.md", offset="1"),
    )
    *found, bad_glob, bad_path, read = results(scratch, shell("touch new"), *listing, *searching, *odd)[1:]
    assert {said.replace(":1:hit", "") for said in found} == {"app/[user-id]/page.ts\napp/b.js"}
    assert "literal `[`" in bad_glob and "no `~/`" in bad_path and read == "1\thit"
    assert scratch.cli("run", "Look", "--protect", "app/[user-id]/*", "--dry-run").returncode == 2
