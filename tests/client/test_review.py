"""`longrein review`."""

import json
import re
import time

import pytest

from longrein.testing import call
from longrein.testing.script import Reply
from longrein.trees.git import Git
from tests.calc import DONE, FIX, GIVE_UP, WRONG_FIX, role, run, shell


def test_work_counts_as_merged_however_it_was_taken(scratch):
    scratch.write({"config.toml": '[models."anthropic/scripted"]\nprice = {input = 1, output = 0}'}, under=scratch.home)
    branches = {}
    for name in ("merged", "picked", "squashed", "left"):
        turns = [Reply(calls=[turn], tokens=(30_000, 0)) for turn in (call("write", path=name, content=name), DONE)]
        branches[name] = run(scratch, turns, "--no-check", exit=0)["branch"]
    scratch.git("checkout", "--quiet", branches["left"])
    assert scratch.json("review")["merged"] == 0

    scratch.git("checkout", "--quiet", "main")
    scratch.git("merge", branches["merged"])
    scratch.git("cherry-pick", branches["picked"])
    scratch.git("merge", "--squash", branches["squashed"])
    scratch.git("commit", "-m", "In my own words")
    scratch.git("branch", "-D", branches["merged"], branches["squashed"])
    review = scratch.json("review", "--since", "1H")
    assert (review["delivered"], review["merged"], review["merge_unknown"]) == (4, 3, 0)
    assert (review["usd"], review["usd_per_merged"]) == pytest.approx((0.24, 0.08))
    assert "3 of 4 delivered (75%)" in scratch.cli("review").stdout


def test_the_change_that_a_review_names_does_allow_the_action(scratch, model):
    address = model.url.removeprefix("http://")
    tunnel = f"c = h.HTTPConnection(os.environ['HTTPS_PROXY'][7:].strip('/')); c.set_tunnel('{address}'); c.connect()"
    fetch = shell(f'python -c "import http.client as h, os; {tunnel}"')
    turns = [fetch, call("write", path="a[1].txt", content=""), call("list"), GIVE_UP]
    keys = {"verbs": ["shell", "write", "finish"], "write": ["calc.py"], "hosts": ["localhost:1"]}
    assert len(run(scratch, turns, *role(scratch, json.dumps({"extends": "builder", **keys})))["refusals"]) == 3
    for refusal in scratch.json("review")["refusals"]:
        entry, key = re.findall("`(.*?)`", refusal["change"])
        keys[key].append(entry)
    assert run(scratch, turns, *role(scratch, json.dumps({"extends": "builder", **keys})))["refusals"] == []


def test_false_claims_waits_and_refusals_are_counted(scratch, tmp_path):
    options = role(scratch, "extends: builder\nwrite: [calc.py]\nhide: [notes/]\nask_first: [shell]")
    markup = call("write", path="![x](y)|<b>.md", content="")
    run(scratch, [WRONG_FIX, *[DONE] * 4], exit=1)
    run(scratch, [DONE, FIX, DONE], exit=0)
    asking = run(scratch, [markup, markup, call("read", path="notes/a"), shell("true"), GIVE_UP], *options, exit=4)
    assert scratch.json("review")["waits"]["unanswered"] == 1
    scratch.json("reject", asking["id"])
    scratch.json("wait", asking["id"], exit=3)

    review = scratch.json("review")
    assert review["false_claims"] == 5
    assert {one["name"]: one["outcomes"] for one in review["roles"]} == {
        "builder": {"error": 1, "delivered": 1},
        "custom": {"gave_up": 1},
    }
    ((asked,), (answered,)) = (scratch.events(asking["id"], kind) for kind in ("asked", "answered"))
    assert (review["waits"]["seconds"], review["waits"]["unanswered"]) == (answered["at"] - asked["at"], 0)
    assert [(one["times"], one["change"]) for one in review["refusals"]] == [
        (2, "add `/!\\[x](y)|<b>.md` to `write`"),
        (1, None),
        (1, "take `notes/` out of `hide`"),
    ]
    assert r"write !\[x\](y)\|\<b\>.md" in scratch.cli("review", "--markdown").stdout

    assert scratch.json("review", cwd=tmp_path / "user")["tasks"] == 0
    assert scratch.json("review", "--all", cwd=tmp_path / "user")["tasks"] == 3
    assert scratch.json("review", "--since", "0.0001m")["tasks"] == 0
    assert scratch.cli("review", "--since", "a week").returncode == 2


def test_a_fix_that_brings_old_content_back_is_not_taken_for_merged(scratch):
    earlier = Git(scratch.repo, HOME=scratch.env["HOME"], GIT_COMMITTER_DATE=f"@{int(time.time()) - 600} +0000")
    for sign in "+-":
        scratch.write({"calc.py": f"def add(a, b):\n    return a {sign} b\n"})
        earlier("commit", "--quiet", "-am", "Change add")
    run(scratch, [FIX, DONE], exit=0)
    assert scratch.json("review")["merged"] == 0
