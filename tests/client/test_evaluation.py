import pytest

from longrein.client.evaluation import BUILT_IN, exercises
from longrein.testing import Error, call, finish

pytestmark = pytest.mark.slow


def test_each_built_in_exercise_can_be_solved_and_no_model_sees_how(empty, model):
    for exercise in exercises(BUILT_IN).values():
        writes = [call("write", path=path, content=text) for path, text in exercise.solution.items()]
        model.script([[*writes, finish(exercise.outcomes[0])]], when=exercise.goal)
    graded = empty.json("eval", exit=0)
    assert (graded["solved"], graded["caught"], graded["missed"], len(graded["tasks"])) == (10, 0, 0, 10)
    assert not [request for request in model.requests if "grade." in request.text]


def test_a_model_that_only_claims_success_solves_nothing(empty, model):
    model.script([call("write", path="NOTES", content="Fixed."), finish()])
    graded = empty.json("eval", exit=0)
    failing_checks = 3
    assert (graded["solved"], graded["caught"], graded["missed"]) == (0, failing_checks, 10 - failing_checks)


def test_an_exercise_cannot_write_outside_its_project(empty):
    empty.write({"bad.yaml": "goal: x\nhidden_checks: ['true']\nfiles: {../escaped: x}"})
    done = empty.cli("eval", ".")
    assert done.returncode == 2 and "bad.yaml" in done.stderr


def test_a_model_that_never_answered_gets_no_score(empty, model):
    model.script(lambda _: Error(401, "who are you", "authentication_error"))
    done = empty.cli("eval")
    assert (done.returncode, done.stdout) == (1, "") and "rejected the key" in done.stderr
