import json
import re

from hypothesis import given
from hypothesis import strategies as st

from longrein.session.catalogue import wire_name
from longrein.testing import call
from tests.calc import GIVE_UP, results, run
from tests.verbs.toy import toy


def names(found):
    return [json.loads(line)["name"] for line in found.splitlines()]


def test_a_role_with_a_thousand_tools_finds_and_calls_them_under_one_tool_list(scratch):
    calls = [
        call("find_verbs", query="refunding a customer's invoices"),
        call("find_verbs", query="toy.filler_917"),
        call("call", verb="toy.filler_917", args={"text": "found"}),
        call("call", verb="toy.filler_917", args={"text": 5}),
        call("call", verb="call", args={"verb": "call", "args": {"verb": "call"}}),
    ]
    ranked, named, called, unfit, nested = results(scratch, *calls, options=toy(scratch, 1000, effect="read"))
    best = json.loads(ranked.splitlines()[0])
    assert (best["name"], best["effect"], best["parameters"]["required"]) == ("toy.refundInvoice", "read", ["text"])
    assert names(named)[0] == "toy.filler_917"
    assert called == "found"
    assert "do not fit" in unfit
    assert "cannot call itself" in nested
    first, *later = scratch.model.requests
    assert first.verbs == ["read", "edit", "shell", "finish", "find_verbs", "call"]
    assert all(request.body["tools"] == first.body["tools"] for request in later)


def test_search_and_call_reach_only_what_the_role_holds(scratch):
    calls = [call("find_verbs", query="refund invoice"), call("call", verb="toy.refundInvoice", args={"text": "x"})]
    options = toy(scratch, 30, verbs="toy.filler_*", effect="read")
    found, refused = results(scratch, *calls, options=options)
    assert found.startswith("No verb matches")
    assert refused.startswith("Refused: call toy.refundInvoice")


def test_a_verb_behind_call_is_approved_and_recorded_under_its_own_name(scratch):
    script = [call("call", verb="toy.echo", args={"text": "hello"}), GIVE_UP]
    task = run(scratch, script, *toy(scratch, verbs="toy.*, find_verbs, call"), exit=4)
    assert task["waiting_on"].startswith("toy.echo needs approval")
    scratch.cli("approve", task["id"])
    scratch.json("wait", task["id"], exit=3)
    started = scratch.events(task["id"], "call_started")[0]
    assert (started["verb"], started["effect"], started["arguments"]) == ("toy.echo", "external", {"text": "hello"})


@given(st.sets(st.tuples(st.text("a_", min_size=1, max_size=4), st.text("a_./é", max_size=70)), max_size=8))
def test_wire_names_are_distinct_and_fit_every_provider(tools):
    wired = {wire_name(f"{server}.{tool}") for server, tool in tools}
    assert len(wired) == len(tools)
    assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in wired)
