"""OpenAI's Responses API, used without server-side state."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from longrein.core import images
from longrein.core.contract import Model
from longrein.core.events import Call, Replied, StopReason, Usage
from longrein.core.ports import CallResult, VerbSchema

PATH = "/responses"


def headers(key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"}


def said(text: str) -> Any:
    return {"role": "user", "content": text}


def results(results: Sequence[CallResult]) -> list[Any]:
    return [
        {"type": "function_call_output", "call_id": call.ref, "output": _output(text, shown)}
        for call, text, _, shown in results
    ]


def _output(text: str, shown: Sequence[bytes]) -> Any:
    parts = ({"type": "input_image", "image_url": images.data_url(data)} for data in shown)
    return [{"type": "input_text", "text": text}, *parts] if shown else text


def request(model: Model, system: str, verbs: Sequence[VerbSchema], items: Sequence[Any]) -> dict[str, Any]:
    # Strict schemas cannot have optional arguments, and the gate validates each call anyway.
    tools = [{"type": "function", "strict": False, **msgspec.structs.asdict(verb)} for verb in verbs]
    return {
        "model": model.id,
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        **({"max_output_tokens": model.config.output_tokens} if model.config.output_tokens else {}),
        "instructions": system,
        **({"tools": tools} if tools else {}),
        "input": items,
    }


def decode(chunks: Iterable[dict[str, Any]]) -> Replied | None:
    items, response = [], None
    for chunk in chunks:
        match chunk:
            case {"type": "response.output_item.done", "item": item}:
                items.append(item)
            case {"type": "response.completed" | "response.incomplete"}:
                response = chunk["response"]
    if response is None:
        return None
    items = items or response.get("output") or []
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    calls = tuple(
        Call("", item["name"], item["arguments"], item["call_id"]) for item in items if item["type"] == "function_call"
    )
    stop: StopReason = "cut_off" if response.get("status") == "incomplete" else "done"
    filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
    if filtered or any(part["type"] == "refusal" for part in parts):
        stop = "refusal"
    # Reasoning is refused on replay without the item that it led to.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    usage = response.get("usage") or {}
    details = usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    return Replied(
        "\n".join(part.get("text") or part.get("refusal") or "" for part in parts),
        calls,
        Usage(usage.get("input_tokens", 0), usage.get("output_tokens", 0), read, written),
        stop,
        tuple(msgspec.Raw(msgspec.json.encode(item)) for item in items),
    )
