import json

import pytest

from longrein.providers.failures import classify
from longrein.providers.transport import parse
from tests.providers.streams import concluded


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (429, {"code": "insufficient_quota"}, "no_funds"),
        (400, {"message": "You have reached your specified API usage limits."}, "no_funds"),
        (429, {"message": "Request too large for this model", "code": "rate_limit_exceeded"}, "overflow"),
        (429, {"message": "slow down"}, "rate_limit"),
        (400, {"message": "prompt is too long: 210000 tokens > 200000 maximum"}, "overflow"),
        (400, {"code": "context_length_exceeded"}, "overflow"),
        (413, "<html>Too large</html>", "overflow"),
        (200, {"type": "overloaded_error"}, "passing"),
        (502, "<html>Bad gateway</html>", "passing"),
        (401, {"message": "who are you"}, "bad_key"),
        (307, "", "rejected"),
    ],
)
def test_the_body_decides_before_the_status(status, error, kind):
    body = error if isinstance(error, str) else json.dumps({"error": error})
    assert classify(status, body.encode(), {}).kind == kind


@pytest.mark.parametrize(("value", "seconds"), [("120", 120), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)])
def test_retry_after_is_seconds_or_a_date(value, seconds):
    assert classify(429, b"", {"retry-after": value}).retry_after == seconds


def test_a_chat_stream_that_says_it_is_done_is_whole_without_a_reason():
    said, done = parse(b'data: {"choices": [{"delta": {"content": "Hello"}}]}\ndata: [DONE]')
    assert concluded("chat", [said, done]).text == "Hello"
    assert concluded("chat", [said]).kind == concluded("chat", [done]).kind == "passing"


def test_whole_calls_with_neither_index_nor_id_stay_apart_and_text_may_come_in_parts():
    calls = [{"id": "", "function": {"name": "read", "arguments": json.dumps({"path": path})}} for path in "ab"]
    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Both."}]
    reply = concluded("chat", [{"choices": [{"delta": {"content": parts, "tool_calls": calls}}]}, {"type": "done"}])
    assert (reply.text, [json.loads(call.arguments)["path"] for call in reply.calls]) == ("Both.", ["a", "b"])
