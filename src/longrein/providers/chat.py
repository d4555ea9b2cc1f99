"""Chat Completions, as OpenAI and the many compatible servers speak it."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from longrein.core import images
from longrein.core.contract import Model
from longrein.core.events import Call, Replied, StopReason, Usage
from longrein.core.ports import CallResult, VerbSchema

PATH = "/chat/completions"
_STOPS: dict[str, StopReason] = {"length": "cut_off", "content_filter": "refusal"}


def headers(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def said(text: str) -> Any:
    return {"role": "user", "content": text}


def results(results: Sequence[CallResult]) -> list[Any]:
    """A tool's message cannot hold an image, so images follow in a message of their own."""
    messages: list[Any] = [{"role": "tool", "tool_call_id": call.ref, "content": text} for call, text, *_ in results]
    parts: list[Any] = []
    for result in results:
        for data in result.images:
            parts.append({"type": "text", "text": f"An image in the result of {result.call.verb} ({result.call.ref}):"})
            parts.append({"type": "image_url", "image_url": {"url": images.data_url(data)}})
    return [*messages, {"role": "user", "content": parts}] if parts else messages


def request(model: Model, system: str, verbs: Sequence[VerbSchema], items: Sequence[Any]) -> dict[str, Any]:
    tools = [{"type": "function", "function": verb} for verb in verbs]
    return {
        "model": model.id,
        "stream": True,
        "stream_options": {"include_usage": True},
        **({"max_tokens": model.config.output_tokens} if model.config.output_tokens else {}),
        **({"tools": tools} if tools else {}),
        "messages": [{"role": "system", "content": system}, *items],
    }


def decode(chunks: Iterable[dict[str, Any]]) -> Replied | None:
    texts: dict[str, list[str]] = {"content": []}
    details: list[Any] = []
    calls: list[dict[str, Any]] = []
    by_index: dict[object, dict[str, Any]] = {}
    usage: dict[str, Any] = {}
    reason = None
    for chunk in chunks:
        usage = chunk.get("usage") or usage
        # Some servers never say why a reply ended, but only that it has.
        if chunk.get("type") == "done" and (calls or texts["content"]):
            reason = reason or "stop"
        for choice in chunk.get("choices") or ():
            reason = choice.get("finish_reason") or reason
            delta = choice.get("delta") or {}
            for field in ("content", "reasoning_content", "reasoning", "refusal"):
                if isinstance(said := delta.get(field), list):  # In parts, of which some are thoughts.
                    said = "".join(part["text"] for part in said if part.get("type") == "text")
                if said:
                    texts.setdefault(field, []).append(said)
            details += delta.get("reasoning_details") or ()
            for piece in delta.get("tool_calls") or ():
                _add_piece(piece, calls, by_index)
    if reason is None:
        return None
    message: dict[str, Any] = {"role": "assistant", **{field: "".join(parts) for field, parts in texts.items()}}
    message |= {key: value for key, value in (("tool_calls", calls), ("reasoning_details", details)) if value}
    proposed = tuple(Call("", call["function"]["name"], call["function"]["arguments"], call["id"]) for call in calls)
    for call in calls:
        call["function"]["arguments"] = _replayable(call["function"]["arguments"])
    cached = (usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
    return Replied(
        message.get("refusal") or message["content"],
        proposed,
        Usage(usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0, cached),
        "refusal" if "refusal" in message else _STOPS.get(reason, "done"),
        (msgspec.Raw(msgspec.json.encode(message)),),
    )


def _add_piece(piece: dict[str, Any], calls: list[dict[str, Any]], by_index: dict[object, dict[str, Any]]) -> None:
    """Some servers leave out a call's id, and some its index. What else they add, such as a signature, is kept."""
    call, function = by_index.get(piece.get("index")), piece.get("function") or {}
    if call is None or (function.get("name") and _is_another(piece, call)):
        id = piece.get("id") or f"call_{os.urandom(6).hex()}"
        call = by_index[piece.get("index")] = {"id": id, "type": "function", "function": {"name": "", "arguments": ""}}
        calls.append(call)
    call |= {key: value for key, value in piece.items() if key not in ("index", "id", "type", "function") and value}
    call["function"]["name"] = function.get("name") or call["function"]["name"]
    call["function"]["arguments"] += function.get("arguments") or ""


def _is_another(piece: dict[str, Any], call: dict[str, Any]) -> bool:
    if piece.get("id"):
        return bool(piece["id"] != call["id"])
    return bool(piece["function"].get("arguments")) and _replayable(so_far := call["function"]["arguments"]) == so_far


def _replayable(arguments: str) -> str:
    """Servers that render a template parse earlier calls again, and fail on one that is not JSON."""
    try:
        msgspec.json.decode(arguments, type=dict)
    except msgspec.DecodeError:
        return "{}"
    return arguments
