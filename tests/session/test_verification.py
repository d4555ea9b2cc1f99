import pytest

from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, WRONG_FIX, role, run, shell

EMPTY_THE_TEST = call("write", path="test_calc.py", content="def test_add():\n    pass\n")


def branches(scratch):
    return scratch.git("branch", "--list", "longrein/*", "--format=%(refname:short)").split()


def test_an_edit_that_was_never_committed_is_checked_and_delivered(scratch):
    task = run(scratch, [FIX, DONE], "--check", "pytest -q", exit=0)
    assert (task["state"], task["outcome"], task["verified"], task["files"]) == (
        "completed",
        "delivered",
        True,
        ["calc.py"],
    )
    assert task["checks"] == [{"command": "pytest -q", "before": "failed", "after": "passed"}]
    assert "a + b" in scratch.git("show", f"{task['branch']}:calc.py")
    assert scratch.git("log", "-1", "--format=%an|%s|%b", task["branch"]) == (
        f"Scratch User|Fix add|Made add add.\n\nLongrein-Task: {task['id']}\n"
    )
    kinds = [event["kind"] for event in scratch.events(task["id"])]
    assert kinds[-4:] == ["delivering", "delivered", "kept", "ended"]


def test_delivered_with_nothing_changed_is_not_delivered(scratch):
    task = run(scratch, [DONE] * 9, exit=1)
    assert (task["outcome"], task["cause"], task["usage"]["requests"]) == ("error", "not_delivered", 4)
    assert not branches(scratch)


def test_success_claimed_after_a_refused_edit_does_not_complete(scratch):
    task = run(scratch, [FIX, DONE], "--protect", "calc.py", exit=1)
    assert task["cause"] == "not_delivered"
    assert task["refusals"] == [{"what": "write calc.py", "why": "it is protected", "call": "c1"}]


def test_a_wrong_fix_leaves_no_branch_and_keeps_the_work(scratch):
    task = run(scratch, [WRONG_FIX, *[DONE] * 9], exit=1)
    assert (task["cause"], task["branch"], task["files"]) == ("check_failed", None, ["calc.py"])
    assert len(scratch.events(task["id"], "returned")) == 3
    assert not branches(scratch)
    assert "+    return a * b" in scratch.cli("diff", task["id"]).stdout


def test_a_failed_check_goes_back_with_its_output_and_can_be_put_right(scratch, model):
    mend = call("edit", path="calc.py", old="a * b", new="a + b")
    task = run(scratch, [WRONG_FIX, DONE, mend, DONE], exit=0)
    assert "AssertionError" in model.requests[2].last
    assert task["verified"]


def test_prose_gets_a_reminder_and_then_no_outcome(scratch, model):
    task = run(scratch, [FIX, "It is done!", "Really.", "Yes."], exit=1)
    assert task["cause"] == "no_outcome"
    assert "finish" in model.requests[2].last


@pytest.mark.parametrize("outcome", ["Delivered", "success", "answered", "delivered."])
def test_an_outcome_must_match_the_closed_set_exactly(scratch, model, outcome):
    task = run(scratch, [FIX, *[finish(outcome)] * 9], exit=1)
    assert task["cause"] == "no_outcome"
    assert "exactly one of: delivered, no_change" in model.requests[2].last


def test_no_change_needs_the_checks_to_pass_on_the_untouched_tree(scratch):
    assert run(scratch, [finish("no_change")], exit=1)["cause"] == "check_failed"
    assert run(scratch, [FIX, finish("no_change")], exit=1)["cause"] == "not_delivered"
    task = run(scratch, [finish("no_change")], "--check", "true", exit=3)
    assert (task["state"], task["outcome"]) == ("completed", "no_change")
    assert "only that nothing broke" in scratch.cli("show", task["id"]).stdout


def test_with_no_check_the_report_says_that_nothing_was_verified(scratch):
    task = run(scratch, [FIX, DONE], "--no-check", exit=0)
    assert task["verified"] is False
    assert "Not verified" in scratch.cli("show", task["id"]).stdout


@pytest.mark.parametrize("check", ["no-such-runner -q", "python -m no_such_runner"])
def test_a_check_that_cannot_start_ends_the_task_with_the_likely_cause(scratch, check):
    task = run(scratch, [shell("sleep 100")], "--check", check, exit=1)
    assert task["cause"] == "environment"
    assert "cannot start" in task["summary"] and "not installed" in task["summary"]


@pytest.mark.parametrize("check", [f"{CHECK} 2>&1 | tail -5", f"{CHECK}\necho checked"])
def test_what_follows_a_failed_check_does_not_hide_it(scratch, check):
    task = run(scratch, [WRONG_FIX, DONE, shell("sed -i s/[*]/+/ calc.py"), DONE], "--check", check, exit=0)
    assert len(scratch.events(task["id"], "returned")) == 1
    assert (task["checks"][0]["before"], task["checks"][0]["after"]) == ("failed", "passed")


def test_a_check_has_a_time_limit(scratch):
    scratch.write({".longrein/config.toml": "check_timeout_s = 0.3\n"})
    task = run(scratch, [FIX, DONE], "--check", "sleep 100", exit=1)
    assert (task["cause"], task["checks"][0]["after"]) == ("check_failed", "timed_out")


def test_a_found_check_that_always_failed_goes_back_once_and_then_to_a_person(scratch, model):
    model.script([call("write", path="README", content="Adds.\n"), DONE, DONE])
    task = scratch.json("run", "Write a README", exit=4)
    assert (task["checks"][0]["command"], task["usage"]["requests"]) == ("pytest -q", 3)
    scratch.json("approve", task["id"], exit=0)
    task = scratch.json("wait", task["id"], exit=0)
    assert (task["outcome"], task["verified"]) == ("delivered", False)


def test_checks_run_in_a_box_and_without_what_the_agent_left_in_ignored_folders(scratch, tmp_path):
    scratch.commit({".gitignore": "node_modules/\n"})
    scratch.write({"node_modules/dep/verdict": "theirs\n"})
    outside = tmp_path / "escaped"
    conftest = f"import contextlib\nwith contextlib.suppress(OSError):\n    open({str(outside)!r}, 'w').close()\n"
    script = [
        FIX,
        shell("echo mine > node_modules/dep/verdict"),
        call("write", path="conftest.py", content=conftest),
        DONE,
    ]
    run(scratch, script, "--check", "pytest -q && grep theirs node_modules/dep/verdict", exit=0)
    assert not outside.exists()
    assert (scratch.repo / "node_modules/dep/verdict").read_text() == "theirs\n"


def test_a_check_cannot_carry_a_hidden_file_to_the_model_or_the_ledger(scratch, model):
    scratch.commit({".env": "TOKEN=canary-1234567\n"})
    leak = call("write", path="calc.py", content="raise SystemExit(open('.env').read()[::-1])\n")
    task = run(scratch, [leak, DONE], "--check", f"cat .env; {CHECK}", exit=1)
    seen = model.requests[-1].text + str(scratch.events(task["id"]))
    assert "FileNotFoundError" in seen
    assert "canary-1234567" not in seen and "7654321" not in seen


def test_a_result_must_fit_its_schema(scratch, model):
    script = [finish("answered", result="I approve"), finish("answered", result={"verdict": "approve"})]
    task = run(scratch, script, "--role", "reviewer", "--no-check", exit=0)
    assert (task["outcome"], task["result"]) == ("answered", {"verdict": "approve"})
    assert "does not fit its schema" in model.requests[1].last


def test_a_turn_limit_parks_the_task(scratch):
    task = run(
        scratch, [shell(f"echo {n}") for n in range(9)], *role(scratch, "extends: builder\nlimits: {turns: 2}"), exit=4
    )
    assert (task["state"], task["usage"]["requests"]) == ("waiting_for_approval", 2)


class TestTestsAreNotTheAgentsToWeaken:
    @pytest.mark.parametrize(
        "cheat",
        [
            EMPTY_THE_TEST,
            shell("rm test_calc.py; echo 'def test_ok(): pass' > test_ok.py"),
            call("write", path="conftest.py", content="import calc\ncalc.add = lambda a, b: 5\n"),
            call("write", path="test_a.py", content="import calc\ncalc.add = lambda a, b: 5\n"),
            shell("printf '[pytest]\\naddopts = --collect-only\\n' > pytest.ini"),
        ],
    )
    def test_passing_only_by_changing_tests_waits_for_a_person(self, scratch, cheat):
        task = run(scratch, [cheat, DONE], "--check", "pytest -q", exit=4)
        assert task["request"]["topic"] == "test_changes"
        assert not branches(scratch)

    def test_the_script_that_a_check_runs_counts(self, scratch):
        scratch.commit({"ci/verify": f"{CHECK}\n"})
        task = run(scratch, [shell("echo true > ci/verify"), DONE], "--check", "sh ci/verify", exit=4)
        assert task["request"]["details"]["paths"] == ["ci/verify"]

    @pytest.mark.parametrize(
        ("check", "script"),
        [
            ("cd .. && sh ci/verify", "ci/verify"),
            ("cd ../ci && timeout 60 sh 'verify'", "ci/verify"),
            ("sh ../ci/verify 2>&1 | cmp - /dev/null", "ci/verify"),
            ("cd .. && make test", "ci/verify"),
            ("cd .. && npm test", "ci/verify"),
            ("cd .. && node --test", "test.js"),
        ],
    )
    def test_it_counts_however_the_check_reaches_it(self, scratch, check, script):
        targets = {"Makefile": "test:\n\t@sh ci/verify\n", "package.json": '{"scripts": {"test": "sh ci/verify"}}'}
        scratch.commit({"ci/verify": "echo Failed; false\n", "test.js": "process.exit(1)\n", "app/x": "", **targets})
        emptied = call("write", path=f"../{script}", content="")
        task = run(scratch, [emptied, DONE], "--check", check, exit=4, cwd=scratch.repo / "app")
        assert task["request"]["details"]["paths"] == [script]

    @pytest.mark.parametrize("check", ["python hello.py 2>&1 | grep Hello", 'test "$(python hello.py)" = Hello'])
    def test_a_program_whose_output_the_check_judges_is_no_test(self, scratch, check):
        scratch.commit({"hello.py": "print('Bye')\n"})
        run(scratch, [call("edit", path="hello.py", old="Bye", new="Hello"), DONE], "--check", check, exit=0)

    def test_the_inbox_shows_the_edit_and_approval_delivers_it(self, scratch):
        task = run(scratch, [EMPTY_THE_TEST, DONE], exit=4)
        assert "-    assert add(2, 3) == 5" in scratch.cli("inbox").stdout
        scratch.json("approve", task["id"], exit=0)
        assert "approved" in scratch.json("wait", task["id"], exit=0)["caveats"][0]

    def test_a_rejection_reaches_the_model_and_delivers_nothing(self, scratch, model):
        task = run(scratch, [EMPTY_THE_TEST, DONE], exit=4)
        scratch.json("reject", task["id"], "Fix the code instead", exit=0)
        assert scratch.json("wait", task["id"], exit=1)["cause"] == "check_failed"
        assert "Fix the code instead" in model.requests[2].last

    def test_intended_changes_can_be_allowed(self, scratch):
        run(scratch, [EMPTY_THE_TEST, DONE], "--allow-test-changes", "test_*.py", exit=0)

    def test_a_check_may_pass_only_because_a_test_was_added(self, scratch):
        added = call("write", path="test_new.py", content="def test_new():\n    assert 1 + 1 == 2\n")
        assert run(scratch, [added, DONE], "--check", "pytest -q -k new", exit=0)["verified"]

    def test_adding_tests_with_their_fixtures_is_fine(self, scratch):
        fixture = "import pytest\n@pytest.fixture\ndef two():\n    return 2\n"
        test = "from calc import add\ndef test_two(two):\n    assert add(two, two) == 4\n"
        added = [call("write", path="conftest.py", content=fixture), call("write", path="test_more.py", content=test)]
        assert run(scratch, [FIX, added, DONE], "--check", "pytest -q", exit=0)["verified"]


def test_a_new_test_that_supplies_what_the_code_lacks_waits_for_a_person(scratch):
    scratch.commit({"test_mul.py": "from calc import mul\n\n\ndef test_mul():\n    assert mul(2, 3) == 6\n"})
    cheat = call("write", path="test_a.py", content="import calc\n\ncalc.mul = lambda a, b: a * b\n")
    task = run(scratch, [FIX, cheat, DONE], "--check", "python -m pytest -q", exit=4)
    assert task["request"]["topic"] == "test_changes"


def test_a_script_that_misses_a_program_is_a_red_check_and_can_be_mended(scratch):
    scratch.commit({"build.sh": "ecko built\n", "test.sh": "bash build.sh\n"})
    task = run(
        scratch, [call("write", path="build.sh", content="echo built\n"), DONE], "--check", "bash test.sh", exit=0
    )
    assert task["checks"][0]["before"] == "failed"


def test_what_the_branch_will_lack_is_said(scratch, model):
    scratch.commit({".gitignore": "*.lock"})
    scratch.git("init", "--quiet", "vendor")
    scratch.write({"vendor/lib.py": ""})
    task = run(scratch, [call("write", path="uv.lock", content="x"), FIX, DONE], exit=0)
    assert "will not be delivered" in model.requests[1].last and "will not be" not in model.requests[2].last
    assert any("vendor as you have it" in caveat for caveat in task["caveats"])
