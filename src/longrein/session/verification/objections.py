"""Each ground on which a claim of success is sent back, or put to a person."""

import asyncio

from longrein.core import events as e
from longrein.core.lifecycle import Cause
from longrein.core.text import some
from longrein.core.workflow.graph import Graph
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verification import checks, clearance, reproduction, test_edits
from longrein.session.verification.results import misfit

MAX_RETURNS = 3

Objection = e.Ended | e.Returned | e.Asked | None


async def first(session: Session, proposal: e.Proposed, caveats: list[str]) -> Objection:
    """The cheap ones come first. What is let through with a doubt is added to `caveats`."""
    return (
        _untrue(session, proposal)
        or await _not_cleared(session, caveats)
        or await _not_reproduced(session, proposal)
        or await _failing(session, caveats)
        or await _tests_weakened(session, caveats)
    )


def _untrue(session: Session, proposal: e.Proposed) -> Objection:
    """Whether the tree and the result are what the outcome says they are."""
    changed = session.changed
    verdicts = session.view(Verdicts)
    if proposal.outcome == "delivered" and not session.contract.role.changes_files:
        if verdicts.turned_down or not (verdicts.acted_outside and verdicts.read_back):
            last = "turned down" if verdicts.turned_down else "not read back"
            why = f"the last change was {last}" if verdicts.acted_outside else "no change was sent"
            return send_back(session, "not_delivered", f"The outcome `delivered` was claimed, but {why}.")
    elif proposal.outcome == "delivered" and not changed:
        reason = "The outcome `delivered` was claimed, but no file differs from the base."
        return send_back(session, "not_delivered", reason, "Refused writes and files that git ignores do not count.")
    if proposal.outcome != "delivered" and changed:
        reason = f"The outcome `{proposal.outcome}` was claimed, but files were changed: {some(changed)}."
        return send_back(session, "not_delivered", reason, "Undo the changes, or finish with the outcome that is true.")
    if proposal.outcome != "answered" and session.view(Graph).fell_short:
        return send_back(session, "child", "The last workflow that was planned did not complete.")
    if problem := misfit(session.contract.role, proposal):
        return send_back(session, "no_outcome", problem)
    return None


async def _not_cleared(session: Session, caveats: list[str]) -> Objection:
    found = await clearance.objection(session, caveats)
    return found and send_back(session, found.cause, found.reason, found.details)


async def _not_reproduced(session: Session, proposal: e.Proposed) -> Objection:
    if proposal.outcome != "delivered" or not session.contract.role.reproduce:
        return None
    objection = await reproduction.objection(session, proposal)
    return send_back(session, "check_failed", *objection) if objection else None


async def _failing(session: Session, caveats: list[str]) -> Objection:
    tree, known = session.task.tree, session.view(Verdicts)
    failed = [checked for checked in await checks.run(session, "after", tree) if checked.status != "passed"]
    if not failed:
        return None
    commands = some([f"`{checked.command}`" for checked in failed])
    before = {check.command: check.before for check in session.task.checks}
    found = {
        check.command for check in session.contract.checks if not check.named and before[check.command] != "passed"
    }
    # A suite that was red all along may have nothing to do with this task. Only a person can tell.
    if found.issuperset(checked.command for checked in failed) and any(
        r.cause == "check_failed" for r in known.returned
    ):
        id = f"checks/{tree}"
        if not (answer := session.answer(id)):
            reason = (
                f"{commands}, which you did not name, fails both before and after. Approve to accept it unverified."
            )
            return session.request(id, "failing_check", reason, checks=[checked.command for checked in failed])
        if answer.approved:
            caveats.append(f"Not verified: {commands} fails before and after, and {answer.by} accepted that.")
            return None
        return send_back(
            session, "check_failed", f"{commands} fails, and {answer.by} did not accept that.", answer.text
        )
    reason = f"The check {commands} {'timed out' if failed[0].status == 'timed_out' else 'failed'}."
    return send_back(session, "check_failed", reason, _outputs(session, failed))


async def _tests_weakened(session: Session, caveats: list[str]) -> Objection:
    contract, tree = session.contract, session.task.tree
    if tree == contract.base or not contract.checks:
        return None
    edits = await asyncio.to_thread(test_edits.find, session.objects, contract, contract.base, tree)
    if not edits:
        return None
    passing = {check.command for check in session.task.checks if check.after == "passed"}
    if edits.only_added:
        # Adding tests is fine. But a new one is code too, and must not be what makes an old one pass.
        passing -= {check.command for check in session.task.checks if check.before == "passed"}
    results = await checks.run(session, "base_tests", edits.tree) if passing else []
    failed = [checked for checked in results if checked.status != "passed" and checked.command in passing]
    if edits.only_added:
        failed = [checked for checked in failed if test_edits.shows_a_failed_test(checks.output_of(session, checked))]
    if not failed:
        return None
    id, paths = f"tests/{tree}", some(edits.paths)
    if not (answer := session.answer(id)):
        reason = f"The checks pass only with the agent's changes to the tests or their set-up: {paths}."
        return session.request(id, "test_changes", reason, paths=edits.paths)
    if answer.approved:
        caveats.append(f"The checks pass only with the changes to {paths}, which {answer.by} approved.")
        return None
    reason = f"The changes to {paths} were rejected by {answer.by}. {answer.text}".strip()
    return send_back(session, "check_failed", reason, f"With those files as they were:\n{_outputs(session, failed)}")


def _outputs(session: Session, failed: list[e.Checked]) -> str:
    return "\n\n".join(f"$ {checked.command}\n{checks.output_of(session, checked)}" for checked in failed)


def send_back(session: Session, cause: Cause, reason: str, details: str = "") -> e.Returned | e.Ended:
    if len(session.view(Verdicts).returned) >= MAX_RETURNS:
        return e.Ended("error", reason, cause)
    return e.Returned(cause, reason, details)
