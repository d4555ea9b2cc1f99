"""Runs a contract's checks on one tree, in a fresh box that the agent has never touched."""

import asyncio
import re
from collections.abc import Sequence

from longrein.core import events as e
from longrein.core import recovery
from longrein.core.bash import strict
from longrein.core.errors import Fault
from longrein.core.text import head_and_tail, one_line
from longrein.environment.box import commands
from longrein.session import metrics
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verification import user_check

# Enough for a model to see why a check failed.
MAX_FEEDBACK = 8000
# Shorter lines of a hidden file, such as `}`, are no secret and are common in any output.
MIN_SECRET_LINE = 6


async def run(session: Session, phase: e.Phase, tree: str, instead: Sequence[str] = ()) -> list[e.Checked]:
    """Results that the ledger already has are used, if it has them all: a later check may rest on an earlier one."""
    contract, known = session.contract, session.view(Verdicts).checked
    lines = instead or [check.command for check in contract.checks]
    keys = [(phase, tree, line) for line in lines]
    if all(key in known for key in keys):
        return [known[key] for key in keys]
    if boxed := [line for line in lines if not recovery.is_check(line)]:
        await _run_commands(session, phase, tree, boxed)
    for line in filter(recovery.is_check, lines):
        _record(session, line, phase, tree, await metrics.recovered(session, line, wait=phase != "before"))
    return [session.view(Verdicts).checked[key] for key in keys]


async def _run_commands(session: Session, phase: e.Phase, tree: str, lines: Sequence[str]) -> None:
    hidden = await asyncio.to_thread(session.objects.unreadable, tree, session.contract.scope, "")
    runs = await _in_a_box(session, lines, tree, whole=True, report=None if hidden else phase)
    if hidden:
        # The code under test is the agent's, and can print what it can read. So the verdict comes from the whole
        # tree, and the output of a failure from a run without the files that the agent may not see.
        failed = phase != "before" and any(ran.exit_code for ran in runs)
        blind = await _in_a_box(session, lines, tree, whole=False, report=None) if failed else runs
        for line, ran, seen in zip(lines, runs, blind, strict=True):
            if failed:
                output = b"[From a second run, without the files that are hidden from this task.]\n" + seen.output
            else:
                output = b"[Not kept: the run could read hidden files.]\n"
                output = _without(session, tree, hidden, ran.output) if phase == "before" else output
            _record(session, line, phase, tree, ran._replace(output=output))


async def baseline(session: Session) -> list[e.Checked]:
    results = await run(session, "before", session.contract.base)
    for checked in results:
        if checked.status == "cannot_start":
            said = one_line(output_of(session, checked)[-300:], 300)
            raise Fault(
                f"The check `{checked.command}` cannot start ({said}). Most likely its program is not installed, its "
                "virtualenv was not active at submission, or it lies in a folder that the box does not mount. "
                "Try it in `longrein shell`."
            )
    return results


def output_of(session: Session, checked: e.Checked) -> str:
    return head_and_tail(
        session.store.blob(checked.output.sha256).decode(errors="replace"), MAX_FEEDBACK, checked.output
    )


async def _in_a_box(
    session: Session, lines: Sequence[str], tree: str, *, whole: bool, report: e.Phase | None
) -> list[commands.Ran]:
    contract, runs = session.contract, []
    box = await session.authority.check_box(tree, whole=whole)
    try:
        for line in lines:
            if line.startswith("@"):
                runs.append(await user_check.run(box, contract, line))
            else:
                runs.append(await box.run(commands.shell(strict(line, check=True)), contract.settings.check_timeout_s))
            if report:
                _record(session, line, report, tree, runs[-1])
    finally:
        await box.close()
    return runs


def _record(session: Session, command: str, phase: e.Phase, tree: str, ran: commands.Ran) -> None:
    status: e.CheckStatus = "timed_out" if ran.timed_out else "failed" if ran.exit_code else "passed"
    if status == "failed" and phase == "before" and _never_began(command, ran):
        status = "cannot_start"
    output = session.put(session.authority.secrets.redact(ran.output))
    session.record(e.Checked(command, phase, tree, status, ran.exit_code, round(ran.seconds, 3), output))


def _never_began(command: str, ran: commands.Ran) -> bool:
    """A script that starts and then misses a program may be the very fault that the task is about."""
    # Python first names each editable install whose folder the box does not have.
    module = re.match(rb"(?:In .+\.pth: .*\n)*\S*python\S*: No module named (\w+)", ran.output)
    in_a_script = re.search(rb"(?m)^\S+\.(ba)?sh: (line )?\d+: ", ran.output)
    return (ran.exit_code in (126, 127) and not in_a_script) or bool(module and f"-m {module[1].decode()}" in command)


def _without(session: Session, tree: str, hidden: tuple[str, ...], output: bytes) -> bytes:
    """The output of the user's own code, with each line and value of a secret file blanked."""
    for path in filter(session.contract.scope.hidden, hidden):
        for line in (session.objects.text(tree, path) or "").splitlines():
            for secret in (line.strip(), re.split("[=:]", line, maxsplit=1)[-1].strip(" \t\"',")):
                if len(secret) >= MIN_SECRET_LINE:
                    output = output.replace(secret.encode(), b"[hidden]")
    return output
