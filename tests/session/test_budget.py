import pytest

from longrein.client import Client
from longrein.core import events as e
from longrein.testing import Reply, call
from tests.calc import DONE, FIX, GIVE_UP, role, run, shell
from tests.supervisor import crashing
from tests.supervisor.crashing import Gate, contract_for, queue

PRICED = '[models."anthropic/scripted"]\nprice = {input = 1, output = 1}\noutput_tokens = 1_000_000\n'
A_DOLLAR = Reply("", [call("list")], tokens=(1, 999_999))


@pytest.fixture
def priced(scratch):
    scratch.write({"config.toml": PRICED}, under=scratch.home)
    return scratch


def test_a_task_that_runs_out_parks_goes_on_with_more_and_ends_when_refused(priced, model):
    task = run(priced, lambda _: A_DOLLAR, "--budget", "2", exit=4)
    assert (task["waiting_on"], task["usage"]["usd"]) == ("The budget of $2 is used up.", 2)
    priced.json("approve", task["id"], "--budget", "1", exit=0)
    assert priced.json("wait", task["id"], exit=4)["usage"]["usd"] == 3
    priced.json("reject", task["id"], exit=0)
    assert priced.json("wait", task["id"], exit=1)["cause"] == "budget" and len(model.requests) == 3


def test_a_request_for_budget_that_nobody_answers_ends_the_task(scratch):
    scratch.write({"config.toml": "answer_within_hours = 0.0001"}, under=scratch.home)
    id = run(scratch, [FIX, DONE], *role(scratch, "extends: builder\nlimits: {turns: 1}"))["id"]
    scratch.until(lambda: scratch.json("show", id)["cause"] == "budget")


def test_spend_keeps_adding_up_across_a_crash(priced, model):
    model.script([A_DOLLAR, gate := Gate(A_DOLLAR), *[A_DOLLAR] * 9])
    id = priced.json("run", "Spend", "--no-check", "--budget", "3", "-d", exit=0)["id"]
    priced.until(lambda: gate.arrived)
    crashing.kill_supervisor(priced)
    gate.open()
    assert priced.json("wait", id, exit=4)["usage"].items() >= {"usd": 3, "requests": 3}.items()


def test_parallel_children_share_one_budget_and_one_answer(priced, model):
    model.script(lambda _: A_DOLLAR)
    contract = contract_for(priced, no_check=True, budget=2.5)
    with Client(priced.repo, home=priced.home) as client:
        root = queue(client, contract)
        client.store.append(root.id, e.Claimed("here"), e.Waiting("For its children.", 1e12))
        children = [queue(client, contract, parent=root, name=str(n)).id for n in range(6)]
        priced.json("wait", root.id, exit=4)
        priced.until(lambda: len(client.inbox()) == 6)
        assert (client.store.spend(root).usd, len(model.requests)) == (3, 3)
        client.approve(children[0], budget=2)
        priced.until(lambda: len(client.inbox()) == 6)
        assert (client.store.spend(root).usd, len(model.requests)) == (5, 5)
        client.reject(children[-1])
        priced.until(lambda: all(client.get(id).cause == "budget" for id in children))


def test_a_model_with_no_price_is_bounded_by_tokens_and_never_shown_as_free(scratch):
    (scratch.home / "config.toml").unlink()
    task = run(scratch, lambda _: A_DOLLAR, *role(scratch, "extends: builder\nlimits: {tokens: 1500000}"), exit=4)
    assert (task["usage"]["usd"], task["usage"]["requests"]) == (None, 2) and "tokens" in task["waiting_on"]
    assert "unpriced" in scratch.cli("show", task["id"]).stdout


@pytest.mark.slow
def test_time_runs_out_even_inside_a_command_which_is_rolled_back(scratch, model):
    options = role(scratch, "extends: builder\nlimits: {minutes: 0.15}")
    task = run(scratch, [FIX, shell("touch half; sleep 600"), DONE], *options, exit=4)
    assert "0.15 minutes" in task["waiting_on"] and task["files"] == ["calc.py"]
    while task["state"] == "waiting_for_approval":
        scratch.json("approve", task["id"], exit=0)
        task = scratch.json("wait", task["id"])
    assert (task["outcome"], task["files"]) == ("delivered", ["calc.py"])


def test_repeating_a_failing_call_gets_one_warning_and_is_then_stuck(scratch, model):
    task = run(scratch, lambda _: shell("echo failed in $RANDOM ms; false"), exit=1)
    assert task["cause"] == "stuck"
    assert ["failed 3 times" in request.last for request in model.requests] == [False, False, False, True]


def test_a_failing_call_between_changes_is_not_a_repeat(scratch, model):
    tries = [turn for n in range(4) for turn in (shell("false"), call("write", path="try", content=str(n)))]
    assert run(scratch, [*tries, GIVE_UP], exit=3)["outcome"] == "gave_up"
    assert "has now failed" not in model.requests[-1].text
