"""Decides whether a proposal is true. Nothing else can complete a task.

The order is fixed: stop the agent, take the tree, check it, deliver it, and read it back. Each step is in the ledger,
so after a crash or an approval the same call goes on from where it was.
"""

from collections.abc import Awaitable

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verification import citations, delivery, objections, publishing, reproduction
from longrein.session.workflow import report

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
        return objections.send_back(session, "check_failed", str(problem))
    evidence = bool(contract.checks or verdicts.read_back or cited)
    caveats = [*contract.caveats, *cited] if evidence else [*contract.caveats, NO_CHECK]
    caveats += reproduction.risks(result) if proposal.outcome == "delivered" else []
    caveats += report.caveats(session)
    if not verdicts.delivering:
        objection = await objections.first(session, proposal, caveats)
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
        delivered = await delivery.carry_out(session, intent)
        if not isinstance(delivered, e.Delivered):
            return delivered
        session.record(delivered)
        caveats = list(intent.caveats)
    passed = all(check.after == "passed" for check in session.task.checks)
    return e.Ended(proposal.outcome, proposal.summary, None, result, evidence and passed, tuple(caveats))
