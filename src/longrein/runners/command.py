"""The command runner: one shell command in a box, through the gate, with no model."""

import shlex
from contextlib import suppress
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.bash import strict
from longrein.core.text import one_line
from longrein.core.workflow.handover import Handover
from longrein.session.gate import NO_OUTPUT
from longrein.session.progress import Calls, Verdicts
from longrein.session.session import Session

MAX_TIMEOUT_S = 3600
MAX_RESULT_BYTES = 4 * 2**20
MAX_TOLD = 2000
# The shell's codes for a command that it could not start. From here up, they also stand for signals.
NEVER_RAN = 126


async def run(session: Session) -> e.Step:
    if returned := session.view(Verdicts).returned:
        return returned[-1].final()
    handover = Handover.of(session.contract)
    command = handover.command or session.contract.goal
    ended = await _call(session, handover, strict(command))
    if not isinstance(ended, e.CallEnded):
        return ended
    shown, tail = f"`{one_line(command, 200)}`", ended.text[-MAX_TOLD:]
    if ended.status == "refused":
        return e.Proposed("denied", f"{shown} went beyond its reach.\n{tail}")
    if ended.exit_code is None or (ended.exit_code and not (handover.must_fail and 0 < ended.exit_code < NEVER_RAN)):
        return e.Ended(
            "error", f"{shown} {'did not run to its end' if handover.must_fail else 'failed'}.\n{tail}", "tool"
        )
    if handover.must_fail and not ended.exit_code:
        return e.Ended("error", f"{shown} had to fail, and passed.\n{tail}", "check_failed")
    await session.stop_box()
    outcome = "answered" if session.task.tree == session.contract.base else "delivered"
    summary = f"{shown} {'failed, as it had to' if handover.must_fail else 'passed'}."
    return msgspec.convert({"outcome": outcome, "summary": summary, "result": _result(session, ended)}, e.Proposed)


async def _call(session: Session, handover: Handover, command: str) -> e.CallEnded | e.Step:
    """An interrupted call left nothing behind, since the workspace went back to before it. So it is made again."""
    # Data reaches the command as a file and as variables. None of it becomes part of the command's text.
    stem, files = f"/tmp/longrein-{session.task.id}", {}
    if handover.env or handover.inputs:
        variables = {**handover.env, "LONGREIN_INPUTS": f"{stem}.json"}
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        files = {f"{stem}.json": msgspec.json.encode(handover.inputs), f"{stem}.sh": exports.encode()}
        command = f". {stem}.sh; {command}"
    timeout_s = min(session.contract.role.limits.minutes * 60, MAX_TIMEOUT_S)
    arguments = msgspec.json.encode({"command": command, "timeout_s": timeout_s}).decode()
    calls, number = session.view(Calls), 1
    while True:
        if f"c{number}" not in calls.ended:
            box = (await session.box()).box
            for path, data in files.items():
                await box.write(path, data)
        ended = await session.gate.call(e.Call(f"c{number}", "shell", arguments))
        if not isinstance(ended, e.CallEnded) or ended.status != "interrupted":
            return ended
        number += 1


def _result(session: Session, ended: e.CallEnded) -> Any:
    """The output as JSON, or else its last line as a JSON object or list, or else the output as text."""
    whole = ended.output and ended.output.size <= MAX_RESULT_BYTES
    text = session.store.blob(ended.output.sha256).decode(errors="replace") if ended.output and whole else ended.text
    text, schema = "" if text == NO_OUTPUT else text.strip(), session.contract.role.result
    wanted = schema.get("type") if isinstance(schema, dict) else None
    if wanted == "string":
        return text
    last = text.rpartition("\n")[2]
    for candidate in (text, last) if last.startswith(("{", "[")) else (text,):
        with suppress(msgspec.DecodeError, RecursionError):
            value = msgspec.json.decode(candidate)
            # The version 1.10 and the commit 1234e56 only look like numbers.
            if not isinstance(value, float) or str(value) == candidate or wanted == "number":
                return value
    return text
