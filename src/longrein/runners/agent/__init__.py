"""The agent runner: ask the model, pass its calls through the gate, and again, until it proposes an outcome."""

from longrein.core import events as e
from longrein.providers.failures import Failure
from longrein.runners.agent import prompt
from longrein.runners.agent.conversation import Conversation
from longrein.session import model
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verb import Result

# Replies in a row that call nothing, or nothing usable, before the task fails.
MAX_IDLE_REPLIES = 3
REMINDER = "Nobody is here to read that. Go on with the work, or call `finish` with an outcome."
CUT_OFF = "Your reply hit the output limit, so this call was not run. Do it in smaller pieces."


async def run(session: Session) -> e.Step:
    await session.box()  # Before any request: no money is spent on a task that cannot work.
    conversation = session.view(Conversation)
    while True:
        if step := await _answer_calls(session, conversation):
            return step
        if conversation.idle_replies >= MAX_IDLE_REPLIES:
            return _no_outcome(session)
        if conversation.reply and conversation.reply.stop == "refusal":
            return e.Ended("error", f"The model refused: {conversation.reply.text or 'it gave no reason'}", "model")
        if not conversation.opened or conversation.opened.model != model.current(session).name:
            session.record(await prompt.opened(session, model.current(session)))
        if conversation.awaits_word:
            session.record(e.Told("reminder", REMINDER))
        reply = await model.ask(session, conversation.request(session))
        if isinstance(reply, Failure):
            if reply.kind != "bad_call":
                return e.Ended("error", f"The provider rejected the request. {reply.message}", "model")
            session.record(e.Told("bad_call", f"Your last reply held a call that is not valid. {reply.message}"))
        elif not isinstance(reply, e.Replied):
            return reply


async def _answer_calls(session: Session, conversation: Conversation) -> e.Step | None:
    calls = list(conversation.unanswered.values())
    if conversation.reply and conversation.reply.stop != "done":
        for call in calls:
            session.gate.end(call, Result(CUT_OFF, "invalid"))
        return None
    return await session.gate.call_all(calls)


def _no_outcome(session: Session) -> e.Ended:
    """A model that falls silent after a failed verification has failed for that reason."""
    if returned := session.view(Verdicts).returned:
        return e.Ended("error", returned[-1].reason, returned[-1].cause)
    return e.Ended("error", "The model stopped without calling `finish` with one of its role's outcomes.", "no_outcome")
