"""The runner of an approval node: it parks until a person says yes or no."""

from longrein.core import events as e
from longrein.core.text import head_and_tail
from longrein.core.workflow.handover import Handover
from longrein.session.session import Session
from longrein.session.workflow.hand_back import as_json

MAX_SHOWN = 4000
MAX_INPUTS = 20


async def run(session: Session) -> e.Step:
    if answer := session.answer("approval"):
        said = f"{answer.by} {'approved' if answer.approved else 'rejected it'}. {answer.text}".strip()
        return e.Proposed("answered" if answer.approved else "denied", said)
    handover = Handover.of(session.contract)
    # The person decides on what the steps before it found, so those are shown.
    details = {
        f"from {id}": head_and_tail(as_json(facts["result"] or facts["summary"]), MAX_SHOWN, f"task {facts['task']}")
        for id, facts in list(handover.inputs.items())[:MAX_INPUTS]
        if facts.get("task")
    }
    details |= {} if handover.item is None else {"item": as_json(handover.item)}
    return session.request("approval", "approval", session.contract.goal, (), **details)
