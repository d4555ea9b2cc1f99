"""Answers an agent that asks before it uses a tool of its own. It need not ask, so only the box is a boundary."""

import hashlib
from collections.abc import Iterator
from typing import Any

import msgspec
from acp.schema import ToolCallUpdate

from longrein.core import events as e
from longrein.core.leases import Leases
from longrein.core.role import lists
from longrein.core.text import one_line
from longrein.runners.acp.dialogue import PERMISSION, Dialogue
from longrein.session.progress import Answers
from longrein.session.session import Session
from longrein.session.verb import Use

# The verbs that each kind of tool stands for. Any one of them allows it.
VERBS = {
    "read": ("read",),
    "search": ("search", "list"),
    "execute": ("shell",),
    **dict.fromkeys(("edit", "delete", "move"), ("edit", "write")),
}
# These differ between two attempts at the same action.
INCIDENTAL = ("call_id", "turn_id", "approval_id", "started_at_ms", "description", "reason")


def decide(session: Session, tool: ToolCallUpdate) -> bool | e.Asked:
    """Whether it may, or the step that puts that to a person. A refusal is recorded."""
    role, verbs, title = session.contract.role, VERBS.get(tool.kind or "", ()), one_line(tool.title or "a tool", 200)
    if verbs and not any(lists(role.verbs, verb) for verb in verbs):
        refusals = [e.Refused(f"call {title}", f"this role has no verb `{verbs[0]}`")]
    else:
        refusals = list(_out_of_scope(session, tool, writes="edit" in verbs))
    if refusals:
        session.record(*refusals)
        return False
    asking = next((verb for verb in verbs if lists(role.ask_first, verb)), None)
    return _from_a_person(session, asking, title, tool.raw_input) if asking else True


def _out_of_scope(session: Session, tool: ToolCallUpdate, *, writes: bool) -> Iterator[e.Refused]:
    scope, use = session.contract.scope, Use(session, "")
    # What lies outside the project is the box's own scratch space, or is read-only.
    for path in filter(None, (use.in_project(place.path) for place in tool.locations or ())):
        if writes and (why := scope.why_not_write(path)):
            yield e.Refused(f"write {path}", why)
        elif scope.hidden(path):
            yield e.Refused(f"read {path}", "it is hidden from this task")


def _from_a_person(session: Session, verb: str, title: str, given: Any) -> bool | e.Asked:
    arguments = {key: value for key, value in given.items() if key not in INCIDENTAL} if isinstance(given, dict) else {}
    action = hashlib.sha256(msgspec.json.encode([verb, arguments or title], order="sorted")).hexdigest()[:24]
    earlier = [answer for _, answer in session.view(Answers).about(PERMISSION) if answer.id.startswith(action)]
    answer = earlier[-1] if earlier else None
    if answer and not answer.approved:
        session.record(e.Refused(f"call {title}", f"{answer.by} rejected it"))
        return False
    unused = answer and (answer.always or answer.id not in session.view(Dialogue).permitted)
    if answer and unused and answer.id not in session.view(Leases).withdrawn:
        session.record(e.Permitted(answer.id))
        return True
    reason = f"The agent says that it wants to {verb}: {title}. That needs approval: the role asks first."
    return session.request(f"{action}/{len(earlier)}", PERMISSION, reason, title=title, verb=verb, arguments=arguments)
