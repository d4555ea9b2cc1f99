"""The chat runner: the agent's loop, in which prose is for a person, and parks the task until they reply."""

from longrein.core import chat
from longrein.core import events as e
from longrein.runners import agent
from longrein.runners.agent import prompt
from longrein.runners.agent.conversation import Conversation
from longrein.session.session import Session

MANNER = """\
You are in a conversation with the user, inside Longrein; the task is their first message. A reply without a call is \
shown to them, and they answer it. Do what they ask, then say briefly what you did; ask if something is unclear. \
`finish` ends the conversation for good, so call it only once they say that they are done or hand the task off."""
HANDED_OFF = (
    "The user has left, and nobody will answer from here on. Complete what they asked for, then call `finish`. "
    "Where it is ambiguous, take the most reasonable reading and say so in your summary."
)


class Turns:
    """What the person has said, and how much of it the model was told."""

    def __init__(self) -> None:
        self.said: list[e.Answered] = []
        self.told = 0

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Answered() if event.id == self.next_id:
                self.said.append(event)
            case e.Told(about="person"):
                self.told += 1

    @property
    def next_id(self) -> str:
        return f"{chat.TOPIC}/{len(self.said) + 1}"


async def run(session: Session) -> e.Step:
    turns = session.view(Turns)
    for answer in turns.said[turns.told :]:
        if not answer.approved:
            return e.Ended("cancelled", f"{answer.by} closed the chat. {answer.text}".strip())
        last_words = answer.text.strip().removeprefix(chat.HAND_OFF)
        text = f"{last_words}\n\n{HANDED_OFF}".strip() if chat.hands_off(answer.text) else answer.text.strip()
        session.record(e.Told("person", text or "Go on."))
    if any(chat.hands_off(answer.text) for answer in turns.said):
        return await agent.run(session)
    shared_rules = prompt.GROUND_RULES.partition("\n\n")[2]
    return await agent.converse(session, agent.Manner(f"{MANNER}\n\n{shared_rules}", _give_the_word))


async def _give_the_word(session: Session, conversation: Conversation) -> e.Asked:
    """A parked chat holds nothing, so it waits for as long as the person likes."""
    said = conversation.reply.text.strip() if conversation.reply else ""
    return e.Asked(session.view(Turns).next_id, chat.TOPIC, said or "(The model said nothing.)")
