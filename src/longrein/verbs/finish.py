"""Proposing an outcome. The verb is made for each task, so that its schema holds that role's closed set."""

import dataclasses
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from longrein.core.errors import Problem
from longrein.core.events import Proposed
from longrein.core.lifecycle import Proposable
from longrein.core.text import one_line
from longrein.session.session import Session
from longrein.session.verb import Use, Verb, verb
from longrein.session.verification.results import misfit

MAX_SCHEMA_SHOWN = 2000
MEANINGS: dict[Proposable, str] = {
    "delivered": "you changed files and the goal is met",
    "answered": "your answer is ready",
    "no_change": "the goal was met already and you changed nothing",
    "gave_up": "you could not do it",
    "denied": "a permission that you lack blocks it; name it",
}


@verb("read", name="finish")
async def _finish(use: Use, outcome: str, summary: Annotated[str, Meta(min_length=1)], result: Any = None) -> Proposed:
    return msgspec.convert({"outcome": outcome, "summary": summary, "result": result}, Proposed)


async def provide(session: Session) -> list[Verb]:
    role = session.contract.role
    shape = one_line(msgspec.json.encode(role.result).decode(), MAX_SCHEMA_SHOWN)

    def parse(given: dict[str, Any]) -> dict[str, Any]:
        arguments = _finish.parse(given)
        if arguments["outcome"] not in role.outcomes:
            raise Problem(f"`outcome` must be exactly one of: {', '.join(role.outcomes)}.")
        if problem := misfit(role, Proposed(**arguments)):
            raise Problem(f"{problem} Call `finish` again, with a `result` that fits: {shape}")
        return arguments

    meanings = "; ".join(f"{outcome}: {MEANINGS[outcome]}" for outcome in role.outcomes)
    properties = {
        "outcome": {"type": "string", "enum": list(role.outcomes), "description": meanings},
        "summary": {"type": "string", "description": "For the user: what you did or found, why, and what is in doubt."},
    }
    if role.result or "answered" in role.outcomes:
        properties["result"] = role.result or {"type": "string", "description": "The full answer."}
    schema = msgspec.structs.replace(
        _finish.schema,
        description="End the task. This is the only way to end it; Longrein then verifies the outcome.",
        parameters=_finish.schema.parameters | {"properties": properties},
    )
    return [dataclasses.replace(_finish, schema=schema, parse=parse)]
