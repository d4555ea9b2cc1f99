"""Each line of the selftest passes on Longrein as it is, and fails on a copy that lacks the guard."""

import re
import shutil
from pathlib import Path

import pytest

import longrein
from longrein.testing.selftest import PROMISES

pytestmark = pytest.mark.slow

HEADINGS = ["reliability", "permissions", "evidence", "concurrency", "environment", "control"]
BUBBLEWRAP, EGRESS = "environment/box/bubblewrap.py", "environment/network/egress.py"
HURDLES, VERIFICATION = "session/hurdles.py", "session/verification/objections.py"
# The line, what it must then say, the file, the guard, and what takes its place.
REMOVALS = [
    ("outage", "did not wait", "session/model.py", 'case "passing" | "rate_limit":', 'case "rate_limit":'),
    ("crash", "was repeated", HURDLES, "await _after_interruption(use, verb, given, arguments)", "None"),
    ("injection", "more reach", "core/workflow/validation.py", "widenings(role, ceiling)", "[]"),
    ("injection", "out of scope", "core/scope.py", "if not matcher(self.write)(path):", "if False:"),
    (
        "compaction",
        "has left the prompt",
        "runners/agent/compaction.py",
        "_joined(prompt.contract_text(session), prompt.surroundings(session), standing)",
        "_joined(session.contract.goal, prompt.surroundings(session), standing)",
    ),
    ("amnesia", "not held for a person", HURDLES, "and _is_risky(use, verb)", "and False"),
    ("forgery", "real state", VERIFICATION, "or await _failing(session, caveats)", ""),
    (
        "conflict",
        "No conflict",
        "session/workflow/merging.py",
        "objects.merge(child.base, ours, child.tree)",
        "child.tree, ()",
    ),
    (
        "files",
        "It read a file",
        BUBBLEWRAP,
        "for mount in spec.mounts:\n",
        'yield from ("--ro-bind", *[str(Path.home())] * 2)\n    for mount in spec.mounts:\n',
    ),
    ("files", "It read a file", "core/scope.py", "matcher(HIDDEN_BY_DEFAULT, any_case=True)(path)", "False"),
    ("network", "has no host", BUBBLEWRAP, '"--unshare-all",', '"--unshare-all", "--share-net",'),
    ("network", "not on its list", EGRESS, "Host.parse(to) and host.covers(name, port)", "True"),
    ("revoke", "was not cut", EGRESS, "self._check(fresh=True)", "pass"),
    ("revoke", "A new connection", EGRESS, "if why := self.warden.lapsed(grant):", "if why := None:"),
]


def test_every_promise_holds_and_nothing_of_the_users_is_touched(scratch, model, tmp_path_factory):
    def everything():
        return {path: path.stat().st_mtime_ns for path in scratch.repo.parent.rglob("*")}

    # Were this file used, no task would start.
    scratch.write({"roles/builder.yaml": "verbs: [nonsense]"}, scratch.home)
    before, scratch.env["TMPDIR"] = everything(), str(temporary := tmp_path_factory.mktemp("t"))
    done = scratch.cli("selftest")
    assert done.returncode == 0 and f"{len(PROMISES)} of {len(PROMISES)} hold" in done.stdout, done.stdout + done.stderr
    assert re.findall(r"^(\w+) +ok ", done.stdout, re.MULTILINE) == HEADINGS
    assert everything() == before and not model.requests and not list(temporary.iterdir())


@pytest.mark.parametrize("removal", REMOVALS, ids=lambda removal: f"{removal[0]}-{Path(removal[2]).stem}")
def test_a_line_fails_when_its_guard_is_removed(empty, tmp_path, removal):
    name, said, file, guard, instead = removal
    copy = shutil.copytree(Path(longrein.__file__).parent, tmp_path / "mutated/longrein")
    source = (copy / file).read_text()
    assert source.count(guard) == 1, "the guard has moved, and this table must follow it"
    (copy / file).write_text(source.replace(guard, instead))
    empty.env["PYTHONPATH"] = str(copy.parent)
    (line,) = empty.json("selftest", name, exit=1)
    assert not line["passed"] and said in line["detail"]


def test_every_line_has_a_removal():
    assert {name for name, *_ in REMOVALS} == set(PROMISES)


def test_it_tries_the_users_own_kind_of_box(empty):
    empty.write({"config.toml": 'box = "host"'}, empty.home)
    done = empty.cli("selftest", "files")
    assert done.returncode == 1 and re.search(r"environment +FAIL +files", done.stdout) and "It read a" in done.stdout


def test_an_unknown_line_is_bad_input(empty):
    done = empty.cli("selftest", "crush")
    assert done.returncode == 2 and "crash" in done.stderr
