"""Replies that real providers gave. They lie beside the checkout, and are no part of it."""

import json
from pathlib import Path

import pytest

from longrein.providers.failures import Failure, classify
from longrein.providers.transport import parse
from tests.providers.streams import concluded

WIRE = Path(__file__).parents[3] / "shared" / "wire"
pytestmark = pytest.mark.skipif(not WIRE.is_dir(), reason="the recorded replies are not here")

# How the text starts, the calls, and the input and output tokens.
REPLIES = {
    "anthropic-thinking.sse": ("Here are the basic steps", {}, (43, 282)),
    "anthropic-tool-use.sse": (
        "Let me search",
        {"get_exchange_rate": {"from_currency": "USD", "to_currency": "EUR"}},
        (1591, 175),
    ),
    "chat-deepseek-reasoning.sse": ("Hello there!", {}, (6, 212)),
    "chat-openai-tool-calls.sse": ("", {"get_capital": {"country": "UK"}}, (53, 15)),
    "responses-function-call.sse": ("", {"get_capital": {"country": "France"}}, (255, 16)),
    "responses-phase.sse": ("I\u2019ll check", {"get_capital": {"country": "PotatoLand"}}, (63, 69)),
}
ERRORS = {
    "anthropic-400.json": ("rejected", "effort level"),
    "chat-groq-error-in-stream.sse": ("bad_call", "did not match schema"),
    "chat-openrouter-429.json": ("rate_limit", "HTTP 429"),
    "responses-400.json": ("rejected", "temperature"),
}


def decoded(name, share=1.0):
    if name.endswith(".json"):
        return classify(int(name[-8:-5]), (WIRE / name).read_bytes(), {})
    chunks = parse((WIRE / name).read_bytes())
    return concluded(name.split("-")[0].replace("anthropic", "messages"), chunks[: int(len(chunks) * share)])


def replayed(name):
    return [json.loads(bytes(item)) for item in decoded(name).items]


def test_every_recording_is_expected():
    assert {path.name for path in WIRE.iterdir() if path.suffix in (".sse", ".json")} == {*REPLIES, *ERRORS}


@pytest.mark.parametrize("name", REPLIES)
def test_a_reply_decodes_to_its_text_calls_and_usage(name):
    reply, (start, calls, tokens) = decoded(name), REPLIES[name]
    assert reply.text.startswith(start) and bool(reply.text) == bool(start) and reply.stop == "done"
    assert {call.verb: json.loads(call.arguments) for call in reply.calls} == calls
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == tokens
    assert all(call.ref in str(replayed(name)) for call in reply.calls)


@pytest.mark.parametrize("name", REPLIES)
def test_half_a_stream_is_no_reply(name):
    assert decoded(name, 0.5) == Failure("passing", "the reply broke off")


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_is_sorted_by_what_can_be_done_about_it(name):
    failure, (kind, words) = decoded(name), ERRORS[name]
    assert failure.kind == kind and words in failure.message


def test_reasoning_is_replayed_as_it_came():
    deltas = [chunk.get("delta", {}) for chunk in parse((WIRE / "anthropic-thinking.sse").read_bytes())]
    thinking = {field: "".join(delta.get(field, "") for delta in deltas) for field in ("thinking", "signature")}
    assert all(thinking.values()) and replayed("anthropic-thinking.sse")[0]["content"][0].items() >= thinking.items()
    assert replayed("chat-deepseek-reasoning.sse")[0]["reasoning_content"].startswith("Hmm, the user")
    reasoning, message, _ = replayed("responses-phase.sse")
    assert reasoning["encrypted_content"] and message["phase"] == "commentary"
