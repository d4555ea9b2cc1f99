"""Sorts a provider's errors by what can be done about them."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal, NamedTuple

import msgspec

Kind = Literal["passing", "rate_limit", "no_funds", "bad_key", "overflow", "bad_call", "rejected"]
MAX_MESSAGE = 600

# The body decides before the status does: a 429 can mean that the money ran out, and errors arrive inside a 200.
_BY_BODY: tuple[tuple[Kind, str], ...] = (
    (
        "no_funds",
        r"insufficient.(quota|balance)|spend_limit_reached|credit balance is too low|billing_error|API usage limits",
    ),
    ("overflow", r"context.length|context.window|context.size|prompt is too long|request.too.large|input token count"),
    ("bad_call", r"tool_use_failed|failed to parse (tool call|input)|does not match the expected .{0,20}format"),
    # llama.cpp and Ollama say this with status 500.
    ("rejected", r"image input is not supported|missing data required for image input"),
    ("bad_key", r"authentication_error|invalid_api_key|api key not valid"),
    ("rate_limit", r"rate_limit"),
    ("passing", r'overloaded|"server_error"|"api_error"'),
)
_BY_STATUS: dict[int, Kind] = {
    401: "bad_key",
    402: "no_funds",
    403: "bad_key",
    408: "passing",
    409: "passing",
    413: "overflow",
    429: "rate_limit",
}


class Failure(NamedTuple):
    kind: Kind
    message: str
    retry_after: float | None = None


def error_in(chunk: Mapping[str, Any]) -> Any:
    """The error that a piece of a stream carries, if any."""
    if chunk.get("type") == "response.failed":
        return chunk["response"].get("error") or "the response failed"
    return chunk.get("error") or (chunk if chunk.get("type") == "error" else None)


def classify(status: int, body: bytes, headers: Mapping[str, str]) -> Failure:
    text = message = body.decode(errors="replace")
    with suppress(msgspec.DecodeError):
        error = msgspec.json.decode(text, type=dict)
        error = error.get("error") or error
        if isinstance(error, dict):
            message = str(error.get("message") or text)
            inner = (error.get("status_code"), error.get("code"))
            status = next((code for code in inner if isinstance(code, int) and status == 200), status)
            if error.get("type") == "invalid_request_error" and status == 200:
                status = 400
    kind = next((kind for kind, words in _BY_BODY if re.search(words, text, re.IGNORECASE)), None)
    kind = kind or _BY_STATUS.get(status) or ("rejected" if 300 <= status < 500 else "passing")
    return Failure(kind, f"HTTP {status}: {' '.join(message.split())[:MAX_MESSAGE]}", _retry_after(headers))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None
