"""Turns an ended task's ledger into OpenTelemetry spans. They hold names, counts and times, and no content.

The names of the GenAI attributes are still changing, so they are known to this module alone.
"""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from longrein.core import events as e
from longrein.core.config import TelemetryConfig
from longrein.core.errors import Problem
from longrein.core.task import Task

TIMEOUT_S = 5
# Keeps each request well under the 4 MB that collectors take by default.
BATCH = 2000


class Span(NamedTuple):
    # What its id is derived from, so that a span which is sent twice is the same span.
    key: str
    parent: str | None
    name: str
    start: float
    end: float
    attributes: dict[str, str | float | None]
    failed: bool = False


def spans(task: Task, entries: Iterable[e.Entry]) -> Iterator[Span]:
    model, previous = "", task.created
    started: dict[str, float] = {}
    for entry in entries:
        key, at = f"{task.id}/{entry.seq}", entry.at
        match event := entry.event:
            case e.Opened():
                model = event.model
            case e.Replied():
                yield Span(key, task.id, f"chat {model.partition('/')[2]}", previous, at, _of_reply(model, event))
            case e.CallStarted():
                started[event.call] = at
            # The name in a call that never started is only the model's text.
            case e.CallEnded() if event.call in started:
                facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.verb}
                ending = {"longrein.status": event.status, "process.exit.code": event.exit_code}
                name, failed = f"execute_tool {event.verb}", event.status != "ok"
                yield Span(key, task.id, name, started.pop(event.call), at, {**facts, **ending}, failed)
            case e.Checked():
                name, failed = f"check {event.phase}", event.status != "passed"
                yield Span(key, task.id, name, at - event.seconds, at, {"longrein.status": event.status}, failed)
        # The baseline's checks run beside the conversation, so a request does not start after them.
        if not (isinstance(event, e.Checked) and event.phase == "before"):
            previous = at
    name = f"invoke_agent {task.role}"
    yield Span(task.id, task.parent, name, task.created, task.updated, _of_task(task), task.state == "failed")


def _of_task(task: Task) -> dict[str, str | float | None]:
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": task.role,
        "longrein.task": task.id,
        "longrein.outcome": task.outcome,
        "longrein.verified": task.verified,
        "longrein.usd": None if task.spend.unpriced else task.spend.usd,
        "error.type": task.cause,
    }


def _of_reply(model: str, reply: e.Replied) -> dict[str, str | float | None]:
    provider, _, name = model.partition("/")
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": name,
        "gen_ai.usage.input_tokens": reply.usage.input_tokens,
        "gen_ai.usage.output_tokens": reply.usage.output_tokens,
        "longrein.usd": reply.usage.usd,
        "longrein.stop": reply.stop,
    }


def send(config: TelemetryConfig, root: str, made: list[Span]) -> bool:
    """Blocks until the collector has answered. All the tasks under one `root` share a trace."""
    for library in ("opentelemetry", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import ReadableSpan
        from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags
    except ImportError:
        raise Problem("traces need an extra: install `longrein[telemetry]`") from None

    def context(key: str) -> SpanContext:
        return SpanContext(_id(root, 16), _id(f"span {key}", 8), False, TraceFlags(TraceFlags.SAMPLED))

    resource = Resource({"service.name": "longrein"})
    finished = [
        ReadableSpan(
            span.name,
            context(span.key),
            context(span.parent) if span.parent else None,
            resource,
            {name: value for name, value in span.attributes.items() if value is not None},
            status=Status(StatusCode.ERROR if span.failed else StatusCode.UNSET),
            start_time=int(span.start * 1e9),
            end_time=int(span.end * 1e9),
        )
        for span in made
    ]
    exporter = OTLPSpanExporter(config.endpoint, headers=config.headers, timeout=TIMEOUT_S)
    return all(exporter.export(finished[at : at + BATCH]).name == "SUCCESS" for at in range(0, len(finished), BATCH))


def _id(key: str, size: int) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:size])
