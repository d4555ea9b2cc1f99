"""What a scripted model can be told to do, and what it was asked, in the same terms for every API."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple


class Call(NamedTuple):
    verb: str
    # JSON text, so that a script can also send something malformed.
    arguments: str


class Reply(NamedTuple):
    text: str = ""
    calls: Sequence[Call] = ()
    cut_off: bool = False
    # The input and output tokens to report. The default is a quarter of the bytes.
    tokens: tuple[int, int] | None = None


class Error(NamedTuple):
    """With status 200 it arrives inside the stream, and with status 0 the connection is cut."""

    status: int
    message: str = "scripted error"
    type: str = "error"
    headers: Mapping[str, str] = {}


class Silence(NamedTuple):
    """A stream of nothing but keep-alive comments."""

    seconds: float


class Message(NamedTuple):
    role: Literal["user", "assistant", "tool"]
    text: str
    # The ids of the calls that an assistant makes, or that a tool's message answers.
    ids: tuple[str, ...] = ()
    # The reasoning that came with a reply. It is valid only after the same system prompt, tools and messages.
    seal: str | None = None
    # Its place in the API's own list.
    place: int = 0


class Request(NamedTuple):
    api: str
    body: dict[str, Any]
    headers: dict[str, str]
    size: int
    system: str
    verbs: list[str]
    messages: list[Message]

    @property
    def turn(self) -> int:
        """How many replies the conversation already holds."""
        roles = [message.role for message in self.messages]
        return sum(role == "assistant" != before for before, role in zip([None, *roles], roles, strict=False))

    @property
    def opening(self) -> str:
        return self.messages[0].text

    @property
    def last(self) -> str:
        """All that came after the latest reply."""
        replies = (at for at in range(len(self.messages), 0, -1) if self.messages[at - 1].role == "assistant")
        return "\n".join(message.text for message in self.messages[next(replies, 0) :])

    @property
    def text(self) -> str:
        return "\n".join([self.system, *(message.text for message in self.messages)])


type Turn = str | Call | list[Call] | Reply | Error | Silence | Callable[[Request], Turn]


def call(verb: str, /, **arguments: Any) -> Call:
    return Call(verb, json.dumps(arguments))


def finish(outcome: str = "delivered", summary: str = "Done.", **more: Any) -> Call:
    return call("finish", outcome=outcome, summary=summary, **more)
