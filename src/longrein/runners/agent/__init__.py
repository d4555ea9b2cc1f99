"""The agent runner: ask the model, pass its calls through the gate, and again, until it proposes an outcome."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from longrein.core import events as e
from longrein.providers.failures import Failure
from longrein.runners.agent import compaction, prompt, window
from longrein.runners.agent.conversation import Conversation
from longrein.session import model, repeats
from longrein.session.progress import Verdicts
from longrein.session.session import Session
from longrein.session.verb import Result

# Replies in a row that call nothing, or nothing usable, before the task fails.
MAX_IDLE_REPLIES = 3
REMINDER = "Nobody is here to read that. Go on with the work, or call `finish` with an outcome."
CUT_OFF = "Your reply hit the output limit, so this call was not run. Do it in smaller pieces."
STEERED_SINCE = "The task is not over: the user has added to it."
HALF_READ = "This call was not run, because the server had dropped a part of your prompt."


class Manner(NamedTuple):
    """What another runner may replace in this loop."""

    ground_rules: str
    # Called when the model has answered in prose. It returns a step, or records what the model is told next.
    on_prose: Callable[[Session, Conversation], Awaitable[e.Step | None]]


async def run(session: Session) -> e.Step:
    return await converse(session, Manner(prompt.GROUND_RULES, _remind))


async def converse(session: Session, manner: Manner) -> e.Step:
    conversation = session.view(Conversation)
    while True:
        if step := await _answer_calls(session, conversation):
            return step
        if conversation.reply and conversation.reply.stop == "refusal":
            return e.Ended("error", f"The model refused: {conversation.reply.text or 'it gave no reason'}", "model")
        _tell_steers(session, conversation)
        if conversation.awaits_word and (step := await manner.on_prose(session, conversation)):
            return step
        if conversation.idle_replies >= MAX_IDLE_REPLIES:
            return no_outcome(session)
        if step := repeats.judge(session):
            return step
        await session.box()  # Before any request: no money is spent on a task that cannot work.
        await _make_room(session, conversation, manner)
        _tell_steers(session, conversation)
        request = conversation.request(session.store, session.contract)
        reply = await model.ask(session, request)
        if isinstance(reply, Failure):
            if step := await _cure(session, conversation, manner, reply):
                return step
        elif not isinstance(reply, e.Replied):
            return reply
        elif learned := conversation.gauge.truncated_at(request.model, reply):
            _decline(session, conversation, HALF_READ)
            reason = f"the server read only {reply.usage.input_tokens:,} tokens of the prompt"
            await compaction.compact(session, manner.ground_rules, reason, learned=learned)


async def _remind(session: Session, conversation: Conversation) -> None:
    if conversation.idle_replies < MAX_IDLE_REPLIES:
        session.record(e.Told("reminder", REMINDER))


async def _answer_calls(session: Session, conversation: Conversation) -> e.Step | None:
    if conversation.reply and conversation.reply.stop != "done":
        _decline(session, conversation, CUT_OFF)
    resolve = (await session.gate.catalogue()).resolve
    work = [call for call in conversation.unanswered.values() if resolve(call).verb != "finish"]
    if step := await session.gate.call_all(work):
        return step
    if conversation.unanswered:
        session.journal.refresh()
        if conversation.untold_steers:
            _decline(session, conversation, STEERED_SINCE)
    return await session.gate.call_all(list(conversation.unanswered.values()))


def _tell_steers(session: Session, conversation: Conversation) -> None:
    while conversation.opened and conversation.untold_steers:
        session.record(e.Told("steer", f"The user adds this to your task:\n{conversation.untold_steers[0]}"))


def _decline(session: Session, conversation: Conversation, why: str) -> None:
    for call in list(conversation.unanswered.values()):
        session.gate.end(call, Result(why, "invalid"))


async def _make_room(session: Session, conversation: Conversation, manner: Manner) -> None:
    """Sees to it that the current model has a conversation, with room for its reply."""
    current, opened = model.current(session), conversation.opened
    if not opened or (opened.model != current.name and not session.task.spend.requests):
        await compaction.begin(session, manner.ground_rules)
    elif opened.model != current.name:
        await compaction.compact(session, manner.ground_rules, f"the model is now {current.name}")
    elif conversation.reply and conversation.tokens > window.of(current, opened) * window.FULL:
        await compaction.compact(session, manner.ground_rules, "the window is nearly full")


async def _cure(session: Session, conversation: Conversation, manner: Manner, failure: Failure) -> e.Ended | None:
    """Leaves out more each time that a request is turned down, until only the contract and the state are left."""
    if failure.kind == "bad_call":
        session.record(e.Told("bad_call", f"Your last reply held a call that is not valid. {failure.message}"))
        return None
    fresh, compacted = not conversation.reply, conversation.compacted
    overflow = failure.kind == "overflow"
    if not overflow and not fresh and (withheld := conversation.to_withhold(failure.message)):
        session.record(withheld)
    elif fresh and (compacted.bare if compacted else not overflow):
        small = "The model's context window is too small for the role, the contract and the state alone."
        return e.Ended(
            "error", f"{small if overflow else 'The provider rejected the request.'} {failure.message}", "model"
        )
    else:
        reason = "the provider reported an overflow" if overflow else "the provider rejected the conversation"
        fits = conversation.tokens * 3 // 4 if overflow else 0
        await compaction.compact(session, manner.ground_rules, reason, fits=fits, bare=fresh)
    return None


def no_outcome(session: Session) -> e.Ended:
    """A model that falls silent after a failed verification has failed for that reason."""
    if returned := session.view(Verdicts).returned:
        return returned[-1].final()
    return e.Ended("error", "The model stopped without calling `finish` with one of its role's outcomes.", "no_outcome")
