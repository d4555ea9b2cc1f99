"""Anthropic's Messages API."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from longrein.core import images
from longrein.core.contract import Model
from longrein.core.events import Call, Replied, StopReason, Usage
from longrein.core.ports import CallResult, VerbSchema

PATH = "/v1/messages"
# The API demands a cap, and every current model allows this one.
OUTPUT_TOKENS = 32_000
_CACHE = {"type": "ephemeral"}
_STOPS: dict[str, StopReason] = {
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refusal",
    "pause_turn": "paused",
}


def headers(key: str) -> dict[str, str]:
    return {"x-api-key": key, "anthropic-version": "2023-06-01"}


def said(text: str) -> Any:
    return {"role": "user", "content": [{"type": "text", "text": text}]}


def results(results: Sequence[CallResult]) -> list[Any]:
    blocks = [
        {"type": "tool_result", "tool_use_id": call.ref, "content": _content(text, shown), "is_error": failed}
        for call, text, failed, shown in results
    ]
    return [{"role": "user", "content": blocks}]


def _content(text: str, shown: Sequence[bytes]) -> Any:
    sources = (
        {"type": "base64", "media_type": images.media_type(data), "data": images.encoded(data)} for data in shown
    )
    return [{"type": "text", "text": text}, *({"type": "image", "source": s} for s in sources)] if shown else text


def request(model: Model, system: str, verbs: Sequence[VerbSchema], items: Sequence[Any]) -> dict[str, Any]:
    tools = [{"name": verb.name, "description": verb.description, "input_schema": verb.parameters} for verb in verbs]
    return {
        "model": model.id,
        "max_tokens": model.config.output_tokens or OUTPUT_TOKENS,
        "stream": True,
        # One breakpoint is shared by all the tasks of a role. The other moves with the conversation's end.
        "system": [{"type": "text", "text": system, "cache_control": _CACHE}],
        "cache_control": _CACHE,
        **({"tools": tools} if tools else {}),
        "messages": items,
    }


def decode(chunks: Iterable[dict[str, Any]]) -> Replied | None:
    blocks: dict[int, dict[str, Any]] = {}
    pieces: dict[tuple[int, str], list[str]] = {}
    usage: dict[str, int] = {}
    reason = None
    for chunk in chunks:
        match chunk:
            case {"type": "content_block_start", "index": index, "content_block": block}:
                blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": delta}:
                for field in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
                    pieces.setdefault((index, field), []).append(delta[field])
            case {"type": "message_start", "message": {"usage": counts}}:
                usage |= counts
            case {"type": "message_delta", "delta": delta}:
                reason = delta.get("stop_reason") or reason
                usage |= {key: count for key, count in (chunk.get("usage") or {}).items() if count is not None}
    if reason is None:
        return None
    arguments = {}
    for (index, field), parts in pieces.items():
        if field == "partial_json":
            arguments[index] = "".join(parts)
            blocks[index]["input"] = _object(arguments[index])
        else:
            blocks[index][field] = blocks[index].get(field, "") + "".join(parts)
    calls = tuple(
        Call("", block["name"], arguments.get(index) or msgspec.json.encode(block["input"]).decode(), block["id"])
        for index, block in blocks.items()
        if block["type"] == "tool_use"
    )
    # The API sends empty text blocks and empty messages, but does not take them back.
    content = [block for block in blocks.values() if block["type"] != "text" or block["text"].strip()]
    items = (msgspec.Raw(msgspec.json.encode({"role": "assistant", "content": content})),) if content else ()
    text = "\n".join(block["text"] for block in content if block["type"] == "text")
    read, written = (usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    counted = Usage(usage.get("input_tokens", 0) + read + written, usage.get("output_tokens", 0), read, written)
    return Replied(text, calls, counted, _STOPS.get(reason, "done"), items)


def _object(text: str) -> dict[str, Any]:
    """A call that was cut off still has to be replayed as an object."""
    try:
        return msgspec.json.decode(text, type=dict)
    except msgspec.DecodeError:
        return {}
