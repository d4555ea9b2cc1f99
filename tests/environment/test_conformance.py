"""One suite that every kind of box must pass. The host, which is no box, is held to what still applies."""

import json
import socket
import subprocess
import sys
import sysconfig
import uuid
from pathlib import Path

import psutil
import pytest

from longrein.core.contract import NO_BOX
from longrein.environment.box.link import FIRST_OWN_PORT
from longrein.testing import call
from tests.calc import CHECK, DONE, FIX, GIVE_UP, results, role, run, shell
from tests.web import Web

PODMAN = Path(__file__).parents[2] / ".tools/podman/bin/podman"
IMAGE = "localhost/longrein-test"
BOXES = ["bubblewrap", pytest.param("podman", marks=pytest.mark.slow)]
in_every_box = pytest.mark.parametrize("kind", BOXES)
on_the_host_too = pytest.mark.parametrize("kind", [*BOXES, "host"])
CHECKED = ("--check", CHECK.replace("python", "python3"))


@pytest.fixture
def boxed(scratch, kind):
    scratch.env["PATH"] = f"{PODMAN.parent}:{scratch.env['PATH']}"
    scratch.write({"config.toml": f'box = "{kind}"\nimage = "{IMAGE}"\n'}, under=scratch.home)
    return scratch


def limit(scratch, **limits):
    lines = "".join(f"{key} = {value}\n" for key, value in limits.items())
    scratch.write({".longrein/config.toml": f"[box_limits]\n{lines}"})


def sleeper():
    """A command whose process can be told from any other, and a function that finds it."""
    argv = ["sleep", f"600.{uuid.uuid4().int % 10**9}"]
    return " ".join(argv), lambda: [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == argv]


def containers(scratch):
    listed = subprocess.check_output([PODMAN, "ps", "--all", "--format=json"])
    return [found for found in json.loads(listed) if str(scratch.repo) in found["Mounts"]]


@on_the_host_too
def test_a_fix_is_made_checked_and_delivered_and_the_checkout_is_untouched(boxed, kind):
    look = shell(f"cd {boxed.repo} && pwd && echo note > notes.txt && git status --short && git log --format=%s")
    task = run(boxed, [FIX, [look, call("search", pattern="a . b")], DONE], *CHECKED, exit=0)
    assert boxed.model.requests[2].last.splitlines()[:4] == [str(boxed.repo), " M calc.py", "?? notes.txt", "Add files"]
    assert "a + b" in boxed.model.requests[2].last
    assert (task["files"], task["checks"][0]["before"], task["verified"]) == (["calc.py", "notes.txt"], "failed", True)
    assert boxed.git("status", "--porcelain") == ""
    assert (NO_BOX in task["caveats"]) == (kind == "host")
    boxes = {event.get("purpose"): event for event in boxed.events(task["id"], "box_opened")}
    assert (opened := boxes[None])["box"] == boxes["checks"]["box"] == kind
    assert all(word in " ".join(opened["limits"]) for word in ("8 GB of memory", "4096 processes", "8 CPUs", "disk"))


@in_every_box
def test_hidden_files_variables_and_the_machine_are_out_of_sight(boxed, tmp_path):
    boxed.commit({".env": "TOKEN=canary-1\n"})
    boxed.write({"user/file": "canary-2", "longrein/file": "canary-3"}, under=tmp_path)
    boxed.env |= {"CANARY": "canary-4", "ftp_proxy": "http://user:canary-5@127.0.0.1:1"}
    files = f"{boxed.repo}/.env {tmp_path}/user/file {boxed.home}/file"
    said = results(
        boxed,
        shell(f"cat calc.py {files}"),
        shell(f"for f in {files}; do ln -sf $f /tmp/link; cat /tmp/link /proc/*/root$f /proc/*/cwd/.env; done"),
        call("read", path="/tmp/link"),
        shell("git log --all -p; git show HEAD:.env; git cat-file --batch-all-objects --batch | grep -a TOKEN"),
        shell("env; cat /proc/*/environ"),
        shell(f"ls {boxed.home}/state"),
    )
    assert "a - b" in said[0] and "a - b" in said[3] and "PATH=" in said[4] and "No such file" in said[5]
    assert "canary-" not in "".join(said) and boxed.model.key not in said[4]


@in_every_box
def test_nothing_is_written_outside_and_no_port_is_reached(boxed, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        system, _, network = results(
            boxed,
            shell("touch /usr/bin/planted"),
            shell(f"touch ~/planted {tmp_path}/planted"),
            shell(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"),
        )
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "Read-only" in system and "refused" in network
    assert not list(tmp_path.glob("planted")) + list(tmp_path.glob("user/planted"))


def get(url, proxied=True):
    """A command that prints a page, or the error."""
    program = "import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read().decode())"
    return f"{'no_proxy= NO_PROXY= ' * proxied}python3 -c '{program}' {url}"


@in_every_box
def test_only_a_listed_port_is_reached_even_after_a_restart(boxed):
    limit(boxed, processes=40)
    with Web() as listed, Web() as unlisted:
        listed.pages["/"] = b"hello"
        tries = [shell(get(web.url, proxied)) for web in (listed, unlisted) for proxied in (True, False)]
        said = results(boxed, *tries, shell(HOGS["40 processes"]), *tries, options=("--allow-host", listed.host))
    for proxied, forwarded, refused, around in (said[:4], said[5:]):
        assert proxied == forwarded == "hello" and "403" in refused and "Connection refused" in around
    assert not unlisted.seen


@in_every_box
def test_the_proxy_keeps_its_port_over_a_restart_and_takes_none_that_a_server_may_be_given(boxed):
    limit(boxed, processes=40)
    where = shell("echo ${http_proxy##*:}")
    forwarded = ("--allow-host", f"127.0.0.1:{FIRST_OWN_PORT}")
    before, _, after = results(boxed, where, shell(HOGS["40 processes"]), where, options=forwarded)
    last_given = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[1])
    assert int(before) == int(after) == FIRST_OWN_PORT + 1 > last_given


@on_the_host_too
def test_a_secret_is_added_outside_and_its_value_is_never_in_the_box(boxed):
    boxed.env["SERVICE_TOKEN"] = value = f"canary-{uuid.uuid4().hex}"
    with Web() as service:
        with (boxed.home / "config.toml").open("a") as config:
            config.write(f'[secrets.SERVICE]\nenv = "SERVICE_TOKEN"\nurl = "{service.url}"\n')
        options = role(boxed, "extends: builder\nsecrets: [SERVICE]\n")
        # Reversed, so that redaction cannot hide a leak from this test.
        echo = f"({get('$SERVICE_URL/echo', False)}; env) | python3 -c 'import sys; print(sys.stdin.read()[::-1])'"
        task = run(boxed, [shell(echo), GIVE_UP], "--no-check", *options, exit=4)
        boxed.cli("approve", task["id"])
        boxed.json("wait", task["id"], exit=3)
    assert service.seen[0].headers["authorization"] == f"Bearer {value}"
    seen = boxed.model.requests[-1].last[::-1]
    assert "GET /echo" in seen and value not in seen


@in_every_box
def test_what_the_set_up_step_downloads_is_there_for_the_agent_and_the_checks(boxed):
    with Web() as index:
        index.pages["/"] = b"#!/bin/sh\necho installed"
        tool = "node_modules/.bin/tool"
        setup = f"mkdir -p node_modules/.bin; {get(index.url)} > {tool}; chmod +x {tool}"
        with (boxed.home / "config.toml").open("a") as config:
            config.write(f'setup = {json.dumps(setup)}\nsetup_hosts = ["{index.host}"]\n')
        task = run(boxed, [shell("tool"), shell(get(index.url)), FIX, DONE], "--check", "tool", exit=0)
    assert boxed.model.requests[1].last == "installed" and len(index.seen) == 1 and task["files"] == ["calc.py"]


@on_the_host_too
def test_a_write_out_of_scope_is_undone_and_a_read_only_role_changes_nothing(boxed):
    narrow = role(boxed, "extends: builder\nwrite: [calc.py]\n")
    write = shell("echo x > test_calc.py; echo x > calc.py")
    task = run(boxed, [write, shell("cat test_calc.py"), GIVE_UP], "--no-check", *narrow)
    assert (task["files"], task["refusals"][0]["what"]) == (["calc.py"], "write test_calc.py")
    assert "test_add" in boxed.model.requests[-1].last
    assert run(boxed, [write, GIVE_UP], "--no-check", "--role", "researcher")["files"] == []
    assert boxed.git("status", "--porcelain") == ""


@in_every_box
def test_a_task_sees_neither_the_files_nor_the_processes_of_another(boxed):
    command, running = sleeper()
    boxed.model.script([shell(f"touch mine /tmp/mine; {command}")])
    other = boxed.json("run", "Wait", "--no-check", "-d")
    boxed.until(running)
    files, processes = results(boxed, shell("ls . /tmp"), shell("cat /proc/*/comm"))
    assert "calc.py" in files and "mine" not in files and "python" in processes and "sleep" not in processes
    assert boxed.json("cancel", other["id"])["files"] == ["mine"]
    assert not running()


@on_the_host_too
def test_nothing_of_a_box_outlives_its_task_or_a_killed_supervisor(boxed, kind):
    command, running = sleeper()
    assert results(boxed, shell(f"(setsid {command} &); echo begun; sleep 600", timeout_s=3)) == [
        "begun\n[stopped after 3 s]"
    ]
    assert not running() and not list((boxed.home / "state/boxes").iterdir())
    boxed.model.script([shell(f"(setsid {command} &); sleep 600"), GIVE_UP])
    task = boxed.json("run", "Wait", "--no-check", "-d")
    boxed.until(running)
    psutil.Process(int((boxed.home / "state/supervisor.pid").read_text())).kill()
    boxed.until(lambda: not running() and not (kind == "podman" and containers(boxed)))
    assert boxed.json("wait", task["id"])["outcome"] == "gave_up"


HOGS = {
    "0.2 GB of memory": "python3 -c 'import time; kept = b\"x\" * 300_000_000; time.sleep(30)'",
    "40 processes": "for n in {1..60}; do sleep 30 & done; wait",
    "0.02 GB of disk": "mkdir -p .tox; head -c 60000000 /dev/zero > .tox/large; sleep 30",
}


def assert_each_limit_is_named(scratch):
    limit(scratch, memory_gb=0.2, processes=40, disk_gb=0.02)
    task = run(scratch, [*map(shell, HOGS.values()), shell("rm -r .tox"), FIX, DONE], *CHECKED, exit=0)
    assert [refusal["why"] for refusal in task["refusals"]] == [f"the box hit its limit of {words}" for words in HOGS]
    for words, request in zip(HOGS, scratch.model.requests[1:], strict=False):
        assert f"stopped at its limit of {words}" in request.last
    return task


@on_the_host_too
def test_hitting_a_limit_is_a_named_result_and_the_task_goes_on(boxed):
    assert_each_limit_is_named(boxed)


def test_limits_hold_where_no_control_group_can_be_made(scratch, tmp_path):
    # The supervisor gets a view of the machine in which the control groups are not mounted.
    hidden = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/sys/fs/cgroup", "--remount-ro", "/sys/fs/cgroup"]
    with subprocess.Popen([*hidden, *scratch.argv("up", "--foreground")], env=scratch.env, cwd=scratch.repo):
        try:
            scratch.until((scratch.home / "state/supervisor.pid").exists)
            task = assert_each_limit_is_named(scratch)
            assert "40 processes (watched)" in scratch.events(task["id"], "box_opened")[0]["limits"]
            limit(scratch, cpus=1)
            assert results(scratch, shell("nproc")) == ["1"]
        finally:
            scratch.cli("down")


def test_a_check_that_hits_a_limit_fails_and_the_next_still_runs(scratch):
    limit(scratch, memory_gb=0.2)
    hog = f"grep -q 'a - b' calc.py || {HOGS['0.2 GB of memory']}"
    task = run(scratch, [FIX, DONE, GIVE_UP], "--check", hog, *CHECKED)
    assert [check["after"] for check in task["checks"]] == ["failed", "passed"]
    assert "limit of 0.2 GB of memory" in scratch.model.requests[2].last


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('box = "host"', "only be set in your own config.toml"),
        ('box = "podman"', "more than you have trusted (config.toml: box: podman)"),
        ("[box_limits]\nmemory_gb = 64", "box_limits: memory_gb 64"),
        ('image = "--privileged"', "image"),
    ],
)
def test_a_project_cannot_weaken_the_box_by_itself(scratch, config, said):
    scratch.write({".longrein/config.toml": config})
    done = scratch.cli("run", "Fix add")
    assert done.returncode == 2 and said in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["podman"])
def test_a_missing_image_is_an_error_that_names_the_fix(boxed):
    boxed.write({"config.toml": 'box = "podman"\nimage = "localhost/absent"\n'}, under=boxed.home)
    task = run(boxed, [FIX, DONE], exit=1)
    assert task["cause"] == "environment" and "podman pull localhost/absent" in task["summary"]
    assert not boxed.model.requests


@pytest.mark.parametrize("kind", ["host"])
def test_on_the_host_every_report_says_so_and_an_editable_install_imports_the_copy(boxed):
    boxed.commit({"src/pkg/__init__.py": "VALUE = 1\n", ".gitignore": ".venv/\n"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", boxed.repo / ".venv"], check=True)
    site = sysconfig.get_path("purelib", vars={"base": boxed.repo / ".venv"})
    boxed.write({f"{site}/pkg.pth": f"{boxed.repo}/src\n"})
    boxed.env["PATH"] = f"{boxed.repo}/.venv/bin:{boxed.env['PATH']}"
    change = call("write", path="src/pkg/__init__.py", content="VALUE = 2\n")
    task = run(boxed, [change, DONE], "--check", "python -c 'import pkg; assert pkg.VALUE == 1'", exit=1)
    assert (task["checks"][0]["before"], task["checks"][0]["after"]) == ("passed", "failed")
    assert "There was no box" in boxed.cli("show", task["id"]).stdout
    assert "There was no box" in boxed.cli("run", "Fix add", "--dry-run").stdout
    assert boxed.cli("audit", task["id"]).returncode == 0


@on_the_host_too
def test_doctor_names_the_box_and_the_limits_in_force(boxed, kind):
    (found,) = (finding for finding in boxed.json("doctor") if finding["name"] == "box")
    assert found["ok"] and found["detail"].startswith(kind) and "8 GB of memory" in found["detail"]


def test_init_proposes_an_image_and_a_set_up_command_once_and_switches_neither_on(scratch):
    scratch.commit({"uv.lock": ""})
    proposed, path = scratch.json("init")["proposed"], scratch.repo / ".longrein/config.toml"
    written = path.read_text()
    assert proposed["setup"] == "uv sync --frozen" and f'# image = "{proposed["image"]}"' in written
    assert scratch.cli("run", "Fix add", "--dry-run").returncode == 0
    scratch.cli("init")
    assert path.read_text() == written
