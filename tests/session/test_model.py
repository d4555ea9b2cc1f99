import time

import pytest

from longrein.client import Client
from longrein.testing import Error, ScriptedModel, Silence, call
from tests.calc import CHECK, DONE, FIX, GIVE_UP, role, run
from tests.supervisor.crashing import Gate

TWO_MODELS = "extends: builder\nmodel: [anthropic/first, openai/second]"


def test_a_rate_limit_holds_back_the_providers_other_tasks_and_all_finish(scratch, model):
    model.script([GIVE_UP])
    model.interject(Error(429, "slow down", "rate_limit_error", {"retry-after": "3600"}))
    first = scratch.json("run", "First", "--no-check", "-d", exit=0)["id"]
    with Client(scratch.repo, home=scratch.home) as client:
        scratch.until(lambda: client.get(first).state == "waiting")
        assert "slow down" in client.get(first).waiting_on and client.get(first).wake_at > time.time() + 3000
        others = [scratch.json("run", "Next", "--no-check", "-d", exit=0)["id"] for _ in range(7)]
        held = [client.report(client.get(id)) for id in others]
        assert all(task["state"] == "queued" and "slow down" in task["waiting_on"] for task in held)
        assert len(model.requests) == 1
        with client.store.db.transaction():  # An hour passes.
            client.store.db.execute("UPDATE holds SET until = 1; UPDATE tasks SET wake_at = 1 WHERE wake_at > 0")
        ended = [client.wait(id) for id in (first, *others)]
    assert [(task.outcome, task.spend.requests) for task in ended] == [("gave_up", 1)] * 8


def test_a_task_that_is_already_running_is_held_back_too(scratch, model):
    model.script([gate := Gate(call("list")), GIVE_UP])
    running = scratch.json("run", "Running", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: gate.arrived)
    model.interject(Error(429, "slow down", "rate_limit_error", {"retry-after": "3600"}))
    limited = scratch.json("run", "Limited", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: scratch.json("show", limited)["state"] == "waiting")
    gate.open()
    scratch.until(lambda: "Held back" in (scratch.json("show", running)["waiting_on"] or ""))
    assert len(model.requests) == 2


def test_a_stream_of_keep_alives_is_abandoned_and_tried_again(scratch, model):
    scratch.write({"config.toml": "providers.anthropic.idle_timeout_s = 1"}, under=scratch.home)
    model.interject(Silence(50))
    task = run(scratch, [FIX, DONE], exit=0)
    assert "sent nothing" in scratch.events(task["id"], "waiting")[0]["reason"] and task["usage"]["requests"] == 2


def test_the_run_goes_on_when_a_cut_network_returns(scratch, model):
    def cut(_):
        model.close()
        return Error(0)

    model.script([FIX, cut])
    id = scratch.json("run", "Fix add", "--check", CHECK, "-d", exit=0)["id"]
    scratch.until(lambda: "cannot reach" in (scratch.json("show", id)["waiting_on"] or ""))
    with ScriptedModel([FIX, DONE], port=int(model.url.rpartition(":")[2])) as back:
        assert scratch.json("wait", id, exit=0)["usage"]["requests"] == 2
    assert [request.turn for request in back.requests] == [1]


@pytest.mark.parametrize(
    ("error", "said"),
    [(Error(429, "no money", "insufficient_quota"), "account is empty"), (Error(401, "no"), "rejected the key")],
)
def test_an_empty_account_or_a_rejected_key_goes_to_the_inbox(scratch, model, error, said):
    model.interject(error)
    id = run(scratch, [FIX, DONE], exit=4)["id"]
    assert said in scratch.json("inbox")[0]["waiting_on"]
    scratch.json("approve", id, exit=0)
    scratch.json("wait", id, exit=0)


@pytest.mark.parametrize(
    ("error", "tries"),
    [(Error(529, "overloaded"), 3), (Error(401), 1), (Error(404), 1), (Error(429, headers={"retry-after": "900"}), 1)],
)
def test_the_next_model_takes_over_the_work_of_one_that_fails(scratch, model, error, tries):
    def script(request):
        return DONE if request.body["model"] == "second" else error if request.turn else FIX

    assert run(scratch, script, *role(scratch, TWO_MODELS), exit=0)["files"] == ["calc.py"]
    used = [request.body["model"] for request in model.requests]
    assert (used.count("first"), used.index("second")) == (1 + tries, 1 + tries)


def test_a_person_is_asked_only_when_every_model_is_out(scratch, model):
    task = run(scratch, lambda _: Error(402, "pay"), *role(scratch, TWO_MODELS), exit=4)
    assert len(model.requests) == 2 and "account is empty" in task["waiting_on"]


def test_a_new_task_skips_a_provider_that_is_held_for_long(scratch, model):
    limited = Error(429, headers={"retry-after": "900"})
    options = role(scratch, TWO_MODELS)
    for _ in range(2):
        run(scratch, lambda request: GIVE_UP if request.body["model"] == "second" else limited, *options, exit=3)
    assert [request.body["model"] for request in model.requests] == ["first", "second", "second"]
