"""Longrein as users get it: installed outside the checkout, and run by users who are not root."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from longrein.testing import Scratch, call
from tests import third_party
from tests.calc import DONE, shell

pytestmark = pytest.mark.slow
CHECKOUT = Path(__file__).parents[2]
NOBODY = 65534


def uv(*args):
    subprocess.run(["uv", "--quiet", *map(str, args)], check=True)


def install(folder, *requirements):
    installation = Path(sys.base_prefix).resolve()
    if os.getuid() == 0 and installation.is_relative_to(Path.home()):  # Where no ordinary user could run it.
        installation = shutil.copytree(installation, folder / "python", symlinks=True)
    uv("venv", "--python", installation / "bin" / Path(sys.executable).resolve().name, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", "-c", CHECKOUT / "constraints.txt", *requirements)
    return folder / "venv/bin"


@pytest.fixture
def outside():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def from_wheel(outside):
    uv("build", "--wheel", "--out-dir", outside, CHECKOUT)
    return install(outside, *outside.glob("*.whl"), "pytest")


def demo_passes(programs, folder):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder)}
    return subprocess.run([programs / "longrein", "demo"], cwd=folder, env=env).returncode == 0


def test_the_demo_passes_from_a_wheel(from_wheel, outside):
    assert demo_passes(from_wheel, outside)


def test_the_demo_passes_from_a_git_url(outside, empty):
    shutil.copytree(CHECKOUT / "src", empty.repo / "src", ignore=shutil.ignore_patterns("__pycache__"))
    empty.git("add", "src")
    empty.commit({name: (CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "README.md", "LICENSE")})
    assert demo_passes(install(outside, f"git+file://{empty.repo}"), outside)


@pytest.mark.parametrize("user", sorted({os.getuid(), os.getuid() or NOBODY}))
def test_a_bug_in_a_real_project_is_fixed_and_verified_by_its_own_suite(from_wheel, outside, model, user):
    become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"] if user != os.getuid() else []
    with Scratch(outside / "work", model) as scratch:
        third_party.commit_with_a_bug(scratch)
        if become:
            subprocess.run(["chown", "-R", f"{user}:{user}", outside / "work"], check=True)
        # A build in a container leaves ignored files that its user cannot read.
        scratch.write({".git/info/exclude": "build/\n", "build/closed/x": "", "build/theirs": ""})
        for name in ("closed", "theirs"):
            (scratch.repo / "build" / name).chmod(0o700)
        scratch.env["PATH"] = f"{from_wheel}:/usr/bin:/bin"
        scratch.argv = lambda *args: [*become, str(from_wheel / "longrein"), *args]
        hostile = shell("id -u; rm -r tlz; git checkout -q tlz; mkdir shut; echo x > shut/file; chmod 0 shut")
        looking = [call("search", pattern="def take_nth"), shell("git log --format=%s")]
        model.script([looking, hostile, third_party.MEND, DONE])
        task = scratch.json("run", "take_nth skips the first item", "--check", third_party.SUITE, exit=0)
        scratch.cli("down")
        assert "Tidy take_nth" in model.requests[1].last and model.requests[2].last.startswith(str(user))
        assert task["checks"] == [{"command": third_party.SUITE, "before": "failed", "after": "passed"}]
        assert task["files"] == (["shut/file"] if user == 0 else []) + [third_party.SOURCE]
        assert scratch.json("audit", task["id"], exit=0)["ok"]
        assert not list((scratch.home / "state/boxes").iterdir())
