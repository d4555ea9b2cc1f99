"""The verbs that a role declares for itself."""

from functools import partial
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.declared import Declared, filled
from longrein.core.errors import Fault, Problem
from longrein.core.leases import held_verbs
from longrein.core.ports import VerbSchema
from longrein.core.text import one_line
from longrein.session import hurdles
from longrein.session.authority import Warden
from longrein.session.session import Session
from longrein.session.verb import Result, Use, Verb
from longrein.verbs.shell import result_of

# Not 1 or 2: any program that crashes exits with those, and then an effect would be repeated.
DID_NOT_HAPPEN = 10


async def provide(session: Session) -> list[Verb]:
    return [_verb(name, declared) for name, declared in held_verbs(session.contract.role).items()]


def _verb(name: str, declared: Declared) -> Verb:
    properties = {key: {"type": kind.type, **msgspec.to_builtins(kind)} for key, kind in declared.params.items()}
    required = [key for key, kind in declared.params.items() if kind.default is None]
    parameters = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
    return Verb(
        VerbSchema(name, declared.description or f"Runs: {' '.join(declared.run)}", parameters),
        declared.parse,
        partial(_run, declared, declared.run),
        declared.effect,
        timeout_s=None,
        idempotent=declared.idempotent,
        look_up=partial(_look_up, name, declared) if declared.look_up else None,
        rehearse=partial(_run, declared, declared.rehearse) if declared.rehearse else None,
    )


async def _run(declared: Declared, argv: tuple[str, ...], use: Use, /, **values: Any) -> Result:
    session, command = use.session, filled(argv, values, use.key)
    if declared.effect == "workspace":
        ran = await (await session.box()).run(command, declared.timeout_s)
        return result_of(use, ran, declared.timeout_s, session.authority.warden.news())
    trusted = (declared.hosts or declared.secrets) and not declared.sees_changes
    warden = Warden(session, rests_on=[f"secret:{name}" for name in declared.secrets])
    tree = None if trusted else session.task.tree
    box = await session.authority.side_box(declared.hosts, declared.secrets, tree=tree, warden=warden)
    try:
        ran = await box.run(command, declared.timeout_s)
    finally:
        await box.close()
    unknown = ["Whether it took effect is unknown."] if ran.timed_out and declared.effect == "external" else []
    return result_of(use, ran, declared.timeout_s, [*warden.news(), *unknown])


async def _look_up(name: str, declared: Declared, use: Use, /, **values: Any) -> Result | e.Step | None:
    session = use.session
    if answer := session.answer(id := hurdles.doubt(use)):
        return hurdles.resolved(answer)
    try:
        found = await _run(declared, declared.look_up, use, **values)
    except (Problem, Fault) as error:
        found = Result(str(error), "error")
    if found.exit_code == 0:
        return found._replace(remark="[This call was interrupted. A look-up shows that it took effect.]")
    if found.exit_code == DID_NOT_HAPPEN or declared.idempotent:
        return None
    output = found.data.decode(errors="replace")
    said = one_line(session.authority.secrets.redact.text(f"{output} {found.remark}")[-500:], 500)
    reason = f"Effect unknown: {name} was interrupted, and its look-up failed. Approve to run it again."
    return session.request(id, "effect_unknown", reason, verb=name, arguments=values, look_up=said)
