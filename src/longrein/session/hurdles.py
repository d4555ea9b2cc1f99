"""What the gate asks of a valid call before it runs: its past, its scope, its rehearsal and its approval."""

from typing import Any

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.leases import Leases
from longrein.core.role import lists
from longrein.session.progress import Answers, Calls
from longrein.session.verb import MAX_SHOWN, Result, Use, Verb, refusal

INTERRUPTED = (
    "This call was interrupted, and was not run again. The workspace is back as it was before the call, "
    "and any background processes are gone."
)


async def first(use: Use, verb: Verb, given: dict[str, Any], arguments: dict[str, Any]) -> Result | e.Step | None:
    """What happens in place of the call, if anything does. `given` are its `arguments` as they were written."""
    return (
        await _after_interruption(use, verb, given, arguments)
        or _out_of_scope(use, verb, arguments)
        or await _failed_rehearsal(use, verb, arguments)
        or _unapproved(use, verb, given)
    )


def doubt(use: Use) -> str:
    """The id of the request about the latest interruption of a call, whose effect is unknown."""
    return f"{use.call}/unknown/{use.session.view(Calls).starts[use.call]}"


def resolved(answer: e.Answered) -> Result | None:
    """The result of a call in doubt, once a person has answered. None means that it may run again."""
    said = f"This call was interrupted, and may have taken effect. A person chose not to repeat it. {answer.text}"
    return None if answer.approved else Result(said, "interrupted")


async def _after_interruption(
    use: Use, verb: Verb, given: dict[str, Any], arguments: dict[str, Any]
) -> Result | e.Step | None:
    """What becomes of a call that was started and has no result. None means that it may run."""
    starts = use.session.view(Calls).starts.get(use.call)
    if not starts or verb.effect == "read" or verb.makes_calls:
        return None
    if verb.effect == "workspace":
        return Result(INTERRUPTED, "interrupted")
    if verb.look_up:
        return await verb.look_up(use, **arguments)
    if verb.idempotent:
        return None
    if answer := use.session.answer(doubt(use)):
        return resolved(answer)
    reason = f"Effect unknown: {verb.name} was interrupted. Approve to run it again; reject if it took effect."
    return use.session.request(doubt(use), "effect_unknown", reason, verb=verb.name, arguments=given)


def _out_of_scope(use: Use, verb: Verb, arguments: dict[str, Any]) -> Result | None:
    scope = use.session.contract.scope
    if verb.writes:
        if arguments[verb.writes].startswith("~/") or arguments[verb.writes].endswith("/"):
            return Result("The path must name a file of the project: with no `~/` before it or `/` after.", "invalid")
        path = use.in_project(arguments[verb.writes])
        if why := "it is outside the project" if path is None else scope.why_not_write(path):
            return refusal(use.call, f"write {path or arguments[verb.writes]}", why)
    # Anything else that the box can see is on its list of mounts; and a folder shows only what may be read.
    if verb.reads and (path := use.in_project(arguments[verb.reads])):
        withheld = use.session.objects.unreadable(use.session.task.tree, scope, "")
        if scope.hidden(path) or path in withheld:
            return refusal(use.call, f"read {path}", "it is hidden from this task")
    return None


async def _failed_rehearsal(use: Use, verb: Verb, arguments: dict[str, Any]) -> Result | None:
    session = use.session
    if not verb.rehearse or use.call in session.view(Calls).rehearsed:
        return None
    try:
        result = await verb.rehearse(use, **arguments)
    except Problem as problem:
        result = Result(str(problem), "error")
    if result.status != "ok":
        return result._replace(remark=f"{result.remark}\n[The rehearsal failed, so nothing was done.]".strip())
    text = session.authority.secrets.redact(result.data).decode(errors="replace")
    session.record(e.Rehearsed(use.call, verb.name, text[-MAX_SHOWN:]))
    return None


def _is_risky(use: Use, verb: Verb) -> bool:
    privileged = use.session.contract.role.secrets or use.session.authority.granted("secret")
    return verb.effect == "external" or (verb.effect == "workspace" and bool(privileged))


def _unapproved(use: Use, verb: Verb, given: dict[str, Any]) -> Result | e.Step | None:
    role, action = use.session.contract.role, {"verb": verb.name, "arguments": given}
    if lists(role.ask_first, verb.name):
        why = "the role asks first"
    elif verb.effect == "external" and not lists(role.unattended, verb.name):
        why = "it acts outside the box"
    elif (broken := use.session.view(Calls).broken_invariants) and _is_risky(use, verb):
        why = f"after compaction the prompt lacks its {', '.join(broken)}"
    else:
        return None
    earlier = use.session.view(Answers).about("call")
    withdrawn = use.session.view(Leases).withdrawn
    standing = (asked for asked, answer in earlier if answer.approved and answer.always)
    if any(asked.id not in withdrawn and action.items() <= asked.details.items() for asked in standing):
        return None
    if use.call in withdrawn:
        return refusal(use.call, f"call {verb.name}", "its approval was revoked")
    if rehearsal := use.session.view(Calls).rehearsed.get(use.call):
        action["rehearsal"] = rehearsal
    if not (answer := use.session.answer(use.call)):
        return use.session.request(use.call, "call", f"{verb.name} needs approval: {why}.", (), **action)
    return None if answer.approved else refusal(use.call, f"call {verb.name}", answer.rejection)
