"""Real package tools against an index of the test's own, whose files lie on a second host."""

import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

import pytest

from longrein.environment import registries
from longrein.testing import call
from tests.calc import DONE, FIX, GIVE_UP, results, run, shell

SETUP = "python -m venv --without-pip .venv && uv pip install -q -p .venv -r requirements.txt"


def wheel(name, source=None):
    files = {
        f"{name}.py": source or f"print('{name} is here')",
        f"{name}-1.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{name}-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{name}-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return data.getvalue()


def tarball(name):
    files = {"package.json": json.dumps({"name": name, "version": "1.0.0"}), "index.js": "console.log('it is here')"}
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for path, text in files.items():
            member = tarfile.TarInfo(f"package/{path}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def html(text):
    return lambda handler: handler.answer(text.encode(), content_type="text/html")


@pytest.fixture
def index(scratch, web, other, uv):
    web.pages["/simple/"] = html('<a href="alpha/">alpha</a>')
    for name in ("alpha", "beta"):
        file = f"{name}-1-py3-none-any.whl"
        web.pages[f"/simple/{name}/"] = html(
            f'<link href="http://styles.test/a.css"><a href="{other.url}/{file}">{file}</a>'
        )
        other.pages[f"/{file}"] = wheel(name)
    release = {"name": "ms", "version": "1.0.0", "dist": {"tarball": f"{other.url}/ms.tgz"}}
    web.pages["/ms"] = json.dumps(
        {"name": "ms", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}
    ).encode()
    other.pages["/ms.tgz"] = tarball("ms")
    scratch.env |= {"PIP_INDEX_URL": f"{web.url}/simple", "PATH": f"{scratch.env['PATH']}:{uv}"}
    scratch.write({".npmrc": f"registry={web.url}/"}, under=Path(scratch.env["HOME"]))


@pytest.fixture
def uv():
    """A folder that holds the real program, since a version manager's shim would not work in another home."""
    shown = subprocess.run(["uv", "run", "--no-project", "--offline", "printenv", "UV"], capture_output=True, text=True)
    return Path(shown.stdout.strip()).parent


@pytest.mark.slow
def test_pip_uv_npm_and_git_work_through_the_proxy(scratch, index, web, other):
    scratch.git("update-server-info")
    for path in (scratch.repo / ".git").rglob("*"):
        web.pages[f"/repo/{path.relative_to(scratch.repo / '.git')}"] = path.read_bytes() if path.is_file() else b""
    web.pages["/repo/info/refs?service=git-upload-pack"] = web.pages["/repo/info/refs"]
    options = ("--allow-host", "pypi", "--allow-host", "npm")
    listed = scratch.json("run", "Look", "--dry-run", *options)
    assert listed["pypi stands for"] == listed["npm stands for"] == [web.host, other.host]
    # These hosts are on loopback, which would otherwise be reached by a forwarded port and not by the proxy.
    start = "cd /tmp; unset no_proxy NO_PROXY;"
    pip = "python -m venv v && v/bin/pip"
    told = results(
        scratch,
        shell(f"{start} {pip} install -q --disable-pip-version-check -t . alpha && python -m alpha"),
        shell(f"{start} uv pip install -q --target . beta && python -m beta"),
        shell(f"{start} npm install --silent ms && node node_modules/ms"),
        shell(f"{start} git clone -q {web.url}/repo && ls repo"),
        options=options,
    )
    assert told == ["alpha is here", "beta is here", "it is here", "calc.py\ntest_calc.py"]
    assert {seen.headers["connection"] for seen in other.seen} == {"close"}


def test_a_registry_can_be_asked_for_and_the_request_shows_its_hosts(scratch, model, index, web, other):
    script = [call("ask", question="?", grant="host:pypi"), shell("uv pip install -q --target /tmp beta"), GIVE_UP]
    task = run(scratch, script, "--no-check", exit=4)
    assert task["request"]["details"]["registry"]["hosts"] == [web.host, other.host]
    scratch.json("approve", task["id"])
    scratch.json("wait", task["id"], exit=3)
    assert model.requests[-1].last == "(no output)"


def test_the_index_is_read_from_the_users_own_tool(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "uv").mkdir()
    (tmp_path / "uv/uv.toml").write_text('[[index]]\nurl = "https://mirror.test/simple"\ndefault = true')
    assert registries.configured("pypi", "") == "https://mirror.test/simple"


def test_a_mirrors_login_is_never_passed_to_a_box(scratch, web):
    scratch.env["PIP_INDEX_URL"] = f"http://me:hunter2@{web.host}/simple"
    done = scratch.cli("run", "Look", "--allow-host", "pypi")
    assert done.returncode == 2 and "holds a login" in done.stderr and "hunter2" not in done.stderr


@pytest.mark.slow
def test_set_up_runs_once_leaves_the_agent_offline_and_runs_afresh_for_new_dependencies(scratch, model, index, web):
    scratch.commit({"requirements.txt": "alpha\n"})
    scratch.write({"config.toml": f'setup = "{SETUP}"\nsetup_hosts = ["pypi"]'}, under=scratch.home)
    first = run(
        scratch, [shell(f"python -m alpha; curl -s {web.url}"), FIX, DONE], "--check", "python -m alpha", exit=0
    )
    assert model.requests[1].last == "alpha is here\n[exit code 7]"
    assert (len(scratch.events(first["id"], "set_up")), first["files"], first["caveats"]) == (1, ["calc.py"], [])

    scratch.commit({"README": "No dependency has changed."})
    needing = [call("write", path="requirements.txt", content=names) for names in ("alpha==2\n", "alpha\nbeta\n")]
    second = run(scratch, [needing[0], DONE, needing[1], DONE], "--check", "python -c 'import beta'", exit=0)
    assert "set-up command" in model.requests[-2].last and "alpha==2" in model.requests[-2].last
    assert [event["exit_code"] for event in scratch.events(second["id"], "set_up")] == [1, 0]
    assert "requirements.txt" in second["caveats"][0] and "fresh set-up" in second["caveats"][0]
    assert not (scratch.repo / ".venv").exists()


def test_set_up_runs_again_when_a_script_that_it_names_has_changed(scratch):
    scratch.write({"config.toml": 'setup = "sh ./prepare"'}, under=scratch.home)
    for version in ("one", "two"):
        scratch.commit({".gitignore": "made", "prepare": f"echo {version} > made"})
        assert scratch.cli("shell", "-c", "cat made").stdout.strip() == version


@pytest.mark.slow
@pytest.mark.parametrize("by", ["the set-up step", "the user"])
def test_uv_runs_offline_in_a_project_that_was_synced(scratch, index, web, other, uv, by):
    backend = (
        "def build_editable(to, *_, **__):\n    return open(to + '/own-1-py3-none-any.whl', 'wb').write(W) and N\n"
    )
    other.pages["/beta-1-py3-none-any.whl"] = wheel(
        "beta", f"W, N = {wheel('own')!r}, 'own-1-py3-none-any.whl'\n{backend}"
    )
    project = '[project]\nname = "own"\nversion = "1"\nrequires-python = ">=3.8"\ndependencies = ["alpha"]\n'
    scratch.commit({"pyproject.toml": project + '[build-system]\nrequires = ["beta"]\nbuild-backend = "beta"\n'})
    if by == "the user":
        argv = ["uv", "sync", "--quiet", "--default-index", f"{web.url}/simple"]
        subprocess.run(argv, cwd=scratch.repo, env=scratch.env | {"PATH": f"{uv}:{scratch.env['PATH']}"}, check=True)
    else:
        scratch.write({"config.toml": 'setup = "uv sync"\nsetup_hosts = ["pypi"]'}, under=scratch.home)
    assert results(scratch, shell("uv run -q python -m alpha")) == ["alpha is here"]


def test_a_set_up_that_fails_ends_the_task_before_any_request(scratch, model):
    scratch.write({"config.toml": 'setup = "echo no compiler; exit 1"'}, under=scratch.home)
    task = run(scratch, [FIX, DONE], exit=1)
    assert (task["cause"], model.requests) == ("environment", []) and "no compiler" in task["summary"]
