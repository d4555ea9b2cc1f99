"""Putting a question to a person, or asking for one grant."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.hosts import REGISTRIES
from longrein.core.leases import grant_name
from longrein.session.session import Session
from longrein.session.verb import Result, Use, refusal, verb
from longrein.settings import secrets
lazy from longrein.environment import registries

GRANT = "What you need: `host:NAME[:PORT]`, `host:pypi`, `host:npm`, `write:GLOB` or `secret:NAME`."


@verb("read")
async def ask(
    use: Use,
    question: Annotated[str, Meta(pattern=r"\S", max_length=10_000)],
    grant: Annotated[str | None, Meta(description=GRANT)] = None,
) -> Result | e.Step:
    """Stop until the user answers, which may take hours; background processes end. Only for what you cannot find out
    or decide yourself, or for one grant that the task needs: then say why in `question`."""
    session, grant = use.session, grant_name(grant) if grant else None
    if not (answer := session.answer(use.call)):
        if not grant:
            return session.request(use.call, "question", question)
        details = {"grant": grant, "hours": session.services.config.lease_hours, **await _meaning(session, grant)}
        return session.request(use.call, "grant", f"Asks for {grant}: {question}", **details)
    if not answer.approved:
        return refusal(use.call, f"grant {grant}" if grant else "answer the question", answer.rejection)
    if not grant:
        return Result(f"{answer.by} answers: {answer.text or 'Yes.'}")
    kind, _, name = grant.partition(":")
    how = secrets.described(session.services.config, name).briefing(name) if kind == "secret" else ""
    return Result(" ".join(filter(None, (f"{answer.by} granted {grant}.", answer.text, how))))


async def _meaning(session: Session, grant: str) -> dict[str, Any]:
    """What a person must know to judge the grant. A Problem if it could not be honoured."""
    kind, _, what = grant.partition(":")
    contract = session.contract
    if kind == "write" and not contract.role.write:
        raise Problem("This role is read-only, and no grant changes that.")
    if kind == "secret":
        if not (secret := secrets.described(session.services.config, what)).url:
            raise Problem(f"The secret {what} is not one that an agent's box can use.")
        return {"secret": str(secret)}
    if kind == "host" and what in REGISTRIES:
        found = contract.registries.get(what) or await asyncio.to_thread(
            registries.find, what, contract.path, contract.indexes.get(what)
        )
        return {"registry": msgspec.to_builtins(found)}
    return {}
