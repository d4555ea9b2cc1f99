import pytest

from longrein.testing import Call, Error, Reply, call
from tests.calc import DONE, FIX, results, run, shell


@pytest.fixture(params=["messages", "responses", "chat"])
def on_each_api(request, scratch, model):
    scratch.env |= model.env(request.param)
    return scratch


def test_parallel_calls_are_answered_in_order_and_usage_adds_up(on_each_api, model):
    prices = f'[models."{on_each_api.env["LONGREIN_MODEL"]}"]\nprice = {{input = 2, output = 10}}\n'
    on_each_api.write({"config.toml": prices}, under=on_each_api.home)
    looks = [call("read", path="calc.py"), call("search", pattern="a - b"), call("list", glob="test_*")]
    task = run(
        on_each_api, [Reply("Looking.", looks, tokens=(1000, 100)), Reply("", [DONE, FIX], tokens=(2000, 50))], exit=0
    )
    assert model.requests[1].last == "1\tdef add(a, b):\n2\t    return a - b\ncalc.py:2:    return a - b\ntest_calc.py"
    assert task["usage"].items() >= {"requests": 2, "input_tokens": 3000, "output_tokens": 150, "usd": 0.0075}.items()


def test_a_call_that_was_cut_off_is_never_run(on_each_api, model):
    cut = Reply("", [call("write", path="half", content="x")], cut_off=True)
    assert run(on_each_api, [cut, FIX, DONE], exit=0)["files"] == ["calc.py"]
    assert "output limit" in model.requests[1].last


def test_passing_errors_are_waited_out(on_each_api, model):
    model.interject(Error(429, headers={"retry-after": "0.1"}), Error(200, type="overloaded_error"))
    task = run(on_each_api, [FIX, DONE], exit=0)
    assert (len(model.requests), task["usage"]["requests"]) == (4, 2)


def test_malformed_calls_get_errors_that_say_what_to_do(on_each_api):
    broken, misspelt, missing, unknown, absent = results(
        on_each_api,
        Call("read", '{"path": '),
        call("read", pth="calc.py"),
        call("edit", path="calc.py", old="x"),
        call("shel", command="ls"),
        call("read", path="nothing.py", limit=None),
    )
    assert "one JSON object" in broken and "did you mean `path`" in misspelt and "`new`" in missing
    assert "did you mean `shell`" in unknown and absent == "nothing.py: No such file or directory."


def test_a_request_that_the_provider_rejects_is_the_models_error(scratch, model):
    model.interject(Error(404, "no such model", "not_found_error"))
    task = run(scratch, [], exit=1)
    assert task["cause"] == "model" and "no such model" in task["summary"]


def test_the_prompt_holds_the_prohibitions_and_the_projects_guidance(scratch, model):
    scratch.commit({"CLAUDE.md": "\ufeffPrefer tabs.\r\n"})
    run(scratch, [FIX, DONE], "--forbid", "No new dependencies", exit=0)
    assert "No new dependencies" in model.requests[0].opening
    assert model.requests[0].system.endswith("CLAUDE.md\nPrefer tabs.")


def test_each_call_is_recorded_with_its_input_version_scope_and_result(scratch):
    id = run(scratch, [FIX, shell("exit 3"), DONE], exit=0)["id"]
    started, ended = scratch.events(id, "call_started"), scratch.events(id, "call_ended")
    assert (started[0]["version"], started[0]["scope"]) == (1, [f"write {scratch.repo}/calc.py"])
    assert started[1]["arguments"] == {"command": "exit 3"} and started[1]["at"] < ended[1]["at"]
    assert (ended[1]["status"], ended[1]["exit_code"]) == ("error", 3)
