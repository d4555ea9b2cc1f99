"""Pushes and pull requests from workers that have only the remote."""

import pytest

from longrein.core import events as e
from longrein.testing import call
from tests.calc import CHECK, DONE, FIX
from tests.fleet.machines import Machines
from tests.github import TOKEN, GitHub

pytestmark = pytest.mark.slow


def submit(scratch, goal, turns, kind):
    scratch.model.script([*turns, FIX, DONE], when=goal)
    return scratch.json("run", goal, "--check", CHECK, "--deliver", kind, "-d")["id"]


def test_another_worker_opens_the_pull_request_of_one_that_was_killed_after_the_push(servers, scratch):
    scratch.commit({".gitattributes": "*.bat text eol=crlf\n"})
    scratch.write({"diary.txt": "private", ".git/info/attributes": "*.cmd text\n"})
    with GitHub(scratch) as github, Machines(servers, scratch) as fleet:
        del scratch.env["GITHUB_TOKEN"]
        scratch.git("remote", "set-url", "origin", f"{github.url}/acme/widgets.git")
        scripts = [call("write", path=name, content="echo\r\n") for name in ("a.bat", "a.cmd", "a.txt")]
        id = submit(scratch, "Fix add", scripts, "pull_request")
        github.interject("POST", "/pulls", lambda _: fleet.kill(fleet.client.get(id).holder) or (502, {}, {}))
        fleet.start(2)

        task = scratch.json("wait", id, exit=0)
        (pull,), branch = github.pulls, task["branch"]
        assert len({entry.event.holder for entry in fleet.entries(id, e.Placed)}) == 2
        assert task["url"] == pull["html_url"] and len(github.git("reflog", branch).splitlines()) == 1
        assert task["commit"] == pull["head"]["sha"] == scratch.git("rev-parse", branch)
        assert github.git("diff", "--name-only", "main", branch).split() == ["a.bat", "a.cmd", "a.txt", "calc.py"]
        assert [github.git("cat-file", "-s", f"{branch}:a.{kind}") for kind in ("bat", "cmd", "txt")] == ["5", "5", "6"]
        assert not any(TOKEN.encode() in file.read_bytes() for file in fleet.folder.rglob("*") if file.is_file())


def test_a_worker_pushes_nothing_of_the_users_unasked_and_no_file_that_needs_a_filter(servers, scratch):
    scratch.commit({".gitattributes": "*.psd filter=lfs\n"})
    with GitHub(scratch) as github, Machines(servers, scratch) as fleet:
        filtered = submit(scratch, "Draw", [call("write", path="art/a.psd", content="x")], "push")
        scratch.commit({"draft.txt": "withdrawn"}, "A draft")
        scratch.git("push", "--quiet", "origin", "main")
        withdrawn = submit(scratch, "Repair", [], "push")
        github.git("update-ref", "refs/heads/main", "main~")
        scratch.git("reset", "--quiet", "--hard", "main~")
        scratch.write({"calc.py": "def add(a, b):\n    return a - b  # private\n"})
        uncommitted = submit(scratch, "Mend", [], "push")
        fleet.start()

        assert "filter for art/a.psd (lfs)" in scratch.json("wait", filtered, exit=1)["summary"]
        assert "on no branch of" in scratch.json("wait", withdrawn, exit=1)["summary"]
        assert "your uncommitted work (calc.py)" in scratch.json("wait", uncommitted, exit=4)["waiting_on"]
        assert not github.branches
        scratch.json("approve", uncommitted)
        assert "private" in github.git("show", f"{scratch.json('wait', uncommitted, exit=0)['branch']}:calc.py")
