"""Decides whether a proposal is true. Nothing else can complete a task.

The order is fixed: stop the agent, take the tree, check it, deliver it, and read it back. Each step is in the ledger,
so after a crash or an approval the same call goes on from where it was.
"""

import asyncio
from collections.abc import Awaitable

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.lifecycle import Cause
from longrein.core.text import some
from longrein.core.workflow.graph import Graph
from longrein.session import checks, citations, clearance, delivery, publishing, reproduction, test_edits
from longrein.session.progress import Verdicts
from longrein.session.results import misfit
from longrein.session.session import Session
from longrein.session.workflow import report

MAX_RETURNS = 3
NO_CHECK = "Not verified: there was no check to run."

# None: a person added to the contract meanwhile, so the runner goes on.
Verdict = e.Ended | e.Returned | e.Asked | e.Waiting | None


async def verify(session: Session, proposal: e.Proposed, baseline: Awaitable[object] | None) -> Verdict:
    verdicts, contract = session.view(Verdicts), session.contract
    await session.stop_box()
    if baseline:
        await baseline
    if proposal.outcome not in contract.role.outcomes:
        return e.Ended("error", f"`{proposal.outcome}` is not among this role's outcomes.", "no_outcome")
    if proposal.outcome in ("gave_up", "denied"):
        return e.Ended(proposal.outcome, proposal.summary, result=proposal.result)
    try:
        result, cited = await citations.of_result(session, proposal.result)
    except Problem as problem:
        return _send_back(session, "check_failed", str(problem))
    evidence = bool(contract.checks or verdicts.read_back or cited)
    caveats = [*contract.caveats, *cited] if evidence else [*contract.caveats, NO_CHECK]
    caveats += reproduction.risks(result) if proposal.outcome == "delivered" else []
    caveats += report.caveats(session)
    if not verdicts.delivering:
        objection = (
            _untrue(session, proposal)
            or await _not_cleared(session, caveats)
            or await _not_reproduced(session, proposal)
            or await _failing(session, caveats)
            or await _tests_weakened(session, caveats)
        )
        if objection:
            return objection
    intent = verdicts.delivering
    if not intent and proposal.outcome == "delivered" and contract.deliver and session.task.tree != contract.base:
        intent = await delivery.plan(session, proposal.summary, caveats)
        if halt := await publishing.unapproved(session, intent):
            return halt
    session.journal.refresh()
    if verdicts.proposal is not proposal or (session.task.stop and not verdicts.delivering):
        return None
    if intent:
        # From here on the work exists outside, and the record must come to say so.
        session.interruptible = False
        if not verdicts.delivering:
            session.record(intent)
        carry_out = publishing.carry_out if contract.destination else delivery.carry_out
        delivered = await carry_out(session, intent)
        if not isinstance(delivered, e.Delivered):
            return delivered
        session.record(delivered)
        caveats = list(intent.caveats)
    passed = all(check.after == "passed" for check in session.task.checks)
    return e.Ended(proposal.outcome, proposal.summary, None, result, evidence and passed, tuple(caveats))


def _untrue(session: Session, proposal: e.Proposed) -> Verdict:
    """Whether the tree and the result are what the outcome says they are."""
    changed = session.changed
    verdicts = session.view(Verdicts)
    if proposal.outcome == "delivered" and not session.contract.role.changes_files:
        if not (verdicts.acted_outside and verdicts.read_back):
            why = "the last change was not read back" if verdicts.acted_outside else "no change was sent"
            return _send_back(session, "not_delivered", f"The outcome `delivered` was claimed, but {why}.")
    elif proposal.outcome == "delivered" and not changed:
        reason = "The outcome `delivered` was claimed, but no file differs from the base."
        return _send_back(session, "not_delivered", reason, "Refused writes and files that git ignores do not count.")
    if proposal.outcome != "delivered" and changed:
        reason = f"The outcome `{proposal.outcome}` was claimed, but files were changed: {some(changed)}."
        return _send_back(
            session, "not_delivered", reason, "Undo the changes, or finish with the outcome that is true."
        )
    if proposal.outcome != "answered" and session.view(Graph).fell_short:
        return _send_back(session, "child", "The last workflow that was planned did not complete.")
    if problem := misfit(session.contract.role, proposal):
        return _send_back(session, "no_outcome", problem)
    return None


async def _not_cleared(session: Session, caveats: list[str]) -> Verdict:
    found = await clearance.objection(session, caveats)
    return found and _send_back(session, found.cause, found.reason, found.details)


async def _not_reproduced(session: Session, proposal: e.Proposed) -> Verdict:
    if proposal.outcome != "delivered" or not session.contract.role.reproduce:
        return None
    objection = await reproduction.objection(session, proposal)
    return _send_back(session, "check_failed", *objection) if objection else None


async def _failing(session: Session, caveats: list[str]) -> Verdict:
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
        return _send_back(
            session, "check_failed", f"{commands} fails, and {answer.by} did not accept that.", answer.text
        )
    reason = f"The check {commands} {'timed out' if failed[0].status == 'timed_out' else 'failed'}."
    return _send_back(session, "check_failed", reason, _outputs(session, failed))


async def _tests_weakened(session: Session, caveats: list[str]) -> Verdict:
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
    return _send_back(session, "check_failed", reason, f"With those files as they were:\n{_outputs(session, failed)}")


def _outputs(session: Session, failed: list[e.Checked]) -> str:
    return "\n\n".join(f"$ {checked.command}\n{checks.output_of(session, checked)}" for checked in failed)


def _send_back(session: Session, cause: Cause, reason: str, details: str = "") -> e.Returned | e.Ended:
    if len(session.view(Verdicts).returned) >= MAX_RETURNS:
        return e.Ended("error", reason, cause)
    return e.Returned(cause, reason, details)
