"""The server's side of the three APIs: reading a request, and streaming a reply."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from longrein.testing.script import Call, Message, Reply

Chunk = dict[str, Any]


class Answer(NamedTuple):
    reply: Reply
    calls: list[tuple[str, Call]]
    seal: str
    input_tokens: int
    output_tokens: int


class Format(NamedTuple):
    name: str
    # The field of a request that holds the conversation.
    history: str
    read: Callable[[dict[str, Any]], tuple[str, list[Message]]]
    stream: Callable[[Answer], Iterator[Chunk]]


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content or ())


def _halves(text: str) -> list[str]:
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def _read_messages(body: dict[str, Any]) -> tuple[str, list[Message]]:
    found = []
    for index, message in enumerate(body["messages"]):
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if not blocks or any(block["type"] == "text" and not block["text"] for block in blocks):
            raise ValueError("messages and text content blocks must be non-empty")
        if message["role"] == "assistant":
            ids = tuple(block["id"] for block in blocks if block["type"] == "tool_use")
            found.append(Message("assistant", _text(blocks), ids, blocks[0].get("signature"), index))
            continue
        for block in blocks:
            if block["type"] == "tool_result":
                found.append(Message("tool", _text(block.get("content")), (block["tool_use_id"],)))
            else:
                found.append(Message("user", block.get("text", "")))
    return _text(body.get("system")), found


def _stream_messages(answer: Answer) -> Iterator[Chunk]:
    usage = {"input_tokens": answer.input_tokens, "output_tokens": 1}
    message = {"id": "msg_scripted", "type": "message", "role": "assistant", "model": "scripted", "content": []}
    yield {"type": "message_start", "message": message | {"usage": usage}}
    blocks: list[tuple[Chunk, str, str, str]] = [
        ({"type": "thinking", "thinking": "", "signature": ""}, "signature_delta", "signature", answer.seal)
    ]
    if answer.reply.text:
        blocks.append(({"type": "text", "text": ""}, "text_delta", "text", answer.reply.text))
    for id, call in answer.calls:
        block = {"type": "tool_use", "id": id, "name": call.verb, "input": {}}
        blocks.append((block, "input_json_delta", "partial_json", call.arguments))
    for index, (block, kind, field, text) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in _halves(text) if index else [text]:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}
        yield {"type": "content_block_stop", "index": index}
    stop = "max_tokens" if answer.reply.cut_off else "tool_use" if answer.calls else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": answer.output_tokens}}
    yield {"type": "message_stop"}


def _read_responses(body: dict[str, Any]) -> tuple[str, list[Message]]:
    found = []
    for index, item in enumerate(body["input"]):
        match item.get("type", "message"):
            case "reasoning":
                found.append(Message("assistant", "", (), item.get("encrypted_content"), index))
            case "function_call":
                found.append(Message("assistant", "", (item["call_id"],)))
            case "function_call_output":
                found.append(Message("tool", _text(item["output"]), (item["call_id"],)))
            case "message":
                found.append(Message("assistant" if item["role"] == "assistant" else "user", _text(item["content"])))
    return body.get("instructions") or "", found


def _stream_responses(answer: Answer) -> Iterator[Chunk]:
    items: list[Chunk] = [{"type": "reasoning", "summary": [], "encrypted_content": answer.seal}]
    if answer.reply.text or not answer.calls:
        content = [{"type": "output_text", "text": answer.reply.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "status": "completed", "content": content})
    for id, call in answer.calls:
        namespace, _, name = call.verb.rpartition("/")  # `NAMESPACE/NAME`, for a client that groups its tools.
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": call.arguments}
        item["status"] = "completed"
        items.append(item | {"namespace": namespace} if namespace else item)
    response = {"id": f"resp_{answer.seal}", "object": "response", "model": "scripted", "created_at": 0}
    yield {"type": "response.created", "response": response | {"status": "in_progress", "output": []}}
    for index, item in enumerate(items):
        item["id"] = f"item_{answer.seal}_{index}"
        for stage in ("added", "done"):
            yield {"type": f"response.output_item.{stage}", "output_index": index, "item": item}
    usage = {
        "input_tokens": answer.input_tokens,
        "output_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    status = "incomplete" if answer.reply.cut_off else "completed"
    yield {"type": f"response.{status}", "response": response | {"status": status, "output": items, "usage": usage}}


def _read_chat(body: dict[str, Any]) -> tuple[str, list[Message]]:
    system, found = [], []
    for index, message in enumerate(body["messages"]):
        role, text = message["role"], _text(message.get("content"))
        if role in ("system", "developer"):
            system.append(text)
        elif role == "tool":
            found.append(Message(role, text, (message["tool_call_id"],)))
        else:
            ids = tuple(call["id"] for call in message.get("tool_calls") or ())
            found.append(Message(role, text, ids, message.get("reasoning_content"), index))
    return "\n".join(system), found


def _stream_chat(answer: Answer) -> Iterator[Chunk]:
    deltas: list[Chunk] = [{"role": "assistant", "reasoning_content": answer.seal}]
    deltas += [{"content": piece} for piece in _halves(answer.reply.text) if piece]
    for index, (id, call) in enumerate(answer.calls):
        first, second = _halves(call.arguments)
        opening = {"index": index, "id": id, "type": "function", "function": {"name": call.verb, "arguments": first}}
        deltas += [{"tool_calls": [piece]} for piece in (opening, {"index": index, "function": {"arguments": second}})]
    stop = "length" if answer.reply.cut_off else "tool_calls" if answer.calls else "stop"
    chunk = {"id": "chatcmpl-scripted", "object": "chat.completion.chunk", "created": 0, "model": "scripted"}
    for delta, reason in [*((delta, None) for delta in deltas), ({}, stop)]:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
    usage = {"prompt_tokens": answer.input_tokens, "completion_tokens": answer.output_tokens}
    yield chunk | {"choices": [], "usage": usage | {"total_tokens": sum(usage.values())}}


FORMATS = {
    "/v1/messages": Format("messages", "messages", _read_messages, _stream_messages),
    "/v1/responses": Format("responses", "input", _read_responses, _stream_responses),
    "/v1/chat/completions": Format("chat", "messages", _read_chat, _stream_chat),
}
