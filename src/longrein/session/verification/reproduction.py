"""Sees for itself that a fix comes with a test which fails without it and passes with it."""

import asyncio

from longrein.core import events as e
from longrein.core.scope import matcher
from longrein.core.text import one_line
from longrein.session.session import Session
from longrein.session.verification import checks

CANNOT_START = (126, 127)
MAX_RISKS = 20


def risks(result: object) -> list[str]:
    """What a result, or the result of one of a workflow's nodes, says that no test covers."""
    results = [result, *result.values()] if isinstance(result, dict) else []
    lists = (one["risks"] for one in results if isinstance(one, dict) and isinstance(one.get("risks"), list))
    said = dict.fromkeys(one_line(risk, 400) for risks in lists for risk in risks if isinstance(risk, str))
    return [f"Not covered, by the agent's word: {risk}" for risk in said if risk][:MAX_RISKS]


async def objection(session: Session, proposal: e.Proposed) -> tuple[str, str] | None:
    """Why the test that the result names does not show the fix, with its output; None if it does."""
    contract, tree = session.contract, session.task.tree
    command = proposal.result.get("test") if isinstance(proposal.result, dict) else None
    if not isinstance(command, str) or not command.strip():
        return "The result must name, as `test`, the command that runs the new test.", ""
    # A second attempt may start from the first one's work, so the fault is looked for in what the user submitted.
    faulty = contract.onto.tree if contract.onto else contract.snapshot.tree
    is_test, is_support = matcher(contract.settings.tests), matcher(contract.settings.test_support)
    changes = await asyncio.to_thread(lambda: list(session.objects.changes(faulty, tree)))
    tests = {path: new for path, _, new in changes if is_test(path) or is_support(path)}
    if not any(tests.values()):
        return "The change adds no test.", "Add one that fails without the fix."
    (before,) = await checks.run(session, "without_fix", session.objects.edit(faulty, tests), [command])
    if before.status == "passed" or before.exit_code in CANNOT_START:
        trouble = "passes" if before.status == "passed" else "cannot start"
        reason = f"`{command}` {trouble} without the fix, so it does not show the fault."
        return reason, checks.output_of(session, before)
    (after,) = await checks.run(session, "with_fix", tree, [command])
    if after.status != "passed":
        return f"`{command}` does not pass with the fix.", checks.output_of(session, after)
    return None
