import pytest

from longrein.testing import call, finish
from tests import third_party
from tests.calc import FIX, run
from tests.github import GitHub

NEW_TEST = "python -m pytest -q toolz/tests/test_first_item.py"
FIRST_ITEM = (
    'from toolz import take_nth\n\n\ndef test_it_starts_at_once():\n    assert next(take_nth(2, "AB")) == "A"\n'
)


def fixed(test, *risks):
    return finish("delivered", "Start at the first item.", result={"test": test, "risks": risks})


@pytest.mark.slow
def test_an_issue_of_a_real_project_becomes_a_proven_reviewed_pull_request(empty, model):
    third_party.commit_with_a_bug(empty)
    cause = {"cause": "islice starts at 1", "reproduction": "take_nth(2, 'AB')"}
    model.script([third_party.MEND, finish("answered", result=cause)], when="Find the cause")
    model.script([finish("answered", result={"steps": ["Start at 0."]})], when="plan the smallest change")
    test = call("write", path="toolz/tests/test_first_item.py", content=FIRST_ITEM)
    model.script([[test, third_party.MEND], fixed(NEW_TEST, "cytoolz has its own copy")], when="Add a test that shows")
    model.script([finish("answered", "All pass.")], when="Run the whole test suite")
    model.script([finish("answered", result={"verdict": "approve"})], when="Review the fix")
    with GitHub(empty) as github:
        number = github.file_issue("take_nth skips the first item", "Since the tidying.", labels=["agent"])
        started, _ = empty.json("intake", "--label", "agent", "--check", third_party.SUITE, exit=0)
    task = empty.json("show", started["task"])
    assert (task["outcome"], task["verified"], task["checks"][0]["before"]) == ("delivered", True, "failed")
    investigate, _, implement, suite, _ = (empty.json("show", id) for id in task["children"])
    assert investigate["refusals"] and not investigate["files"] and suite["checks"][0]["after"] == "passed"
    proof = {event["phase"]: event for event in empty.events(implement["id"], "checked")}
    assert "assert 'B' == 'A'" in proof["without_fix"]["content"] and proof["with_fix"]["status"] == "passed"
    assert all("Since the tidying." in request.opening for request in model.requests)

    (pull,) = github.pulls
    assert "cytoolz has its own copy" in pull["body"] and "Start at the first item." in pull["body"]
    assert third_party.RIGHT in github.git("show", f"{task['branch']}:{third_party.SOURCE}")
    assert third_party.WRONG in github.git("show", f"main:{third_party.SOURCE}")
    assert pull["html_url"] in github.comments[number][0]["body"]


def test_a_fix_needs_a_test_that_fails_without_it(scratch, model):
    def new_test(expression):
        return call("write", path="test_new.py", content=f"from calc import add\nassert {expression}\n")

    done = fixed("python test_new.py")
    script = [[FIX, done], [new_test("add(1, 0) == 1"), done], [new_test("add(1, 1) == 3"), done]]
    task = run(scratch, [*script, [new_test("add(1, 1) == 2"), done]], "--role", "fixer", exit=0)
    reasons = [event["reason"] for event in scratch.events(task["id"], "returned")]
    for reason, said in zip(reasons, ("adds no test", "passes without the fix", "not pass with the fix"), strict=True):
        assert said in reason


@pytest.mark.slow
def test_a_review_that_asks_for_changes_sends_the_fix_back(scratch, model):
    def review(request):
        verdict = "approve" if "add(-1, 1)" in request.opening else "request_changes"
        return finish("answered", result={"verdict": verdict, "findings": ["Test a negative number."]})

    def implement(request):
        numbers = "-1, 1) == 0" if "Test a negative number." in request.opening else "1, 1) == 2"
        test = call("write", path="test_new.py", content=f"from calc import add\nassert add({numbers}\n")
        return [FIX, test, fixed("python test_new.py")]

    model.script([finish("answered", result={"cause": "-", "reproduction": "-"})], when="Find the cause of")
    model.script([finish("answered", result={"steps": []})], when="plan the smallest change")
    model.script([implement], when="Add a test that shows")
    model.script([finish("answered")], when="Run the whole test suite")
    model.script([review], when="Review the fix.")
    task = run(scratch, [], "--workflow", "fix", exit=0)
    assert "add(-1, 1)" in scratch.git("show", f"{task['branch']}:test_new.py") and len(task["children"]) == 8
