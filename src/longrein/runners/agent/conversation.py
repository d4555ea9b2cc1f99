"""What the model sees, as a view of the ledger. Within one conversation it only grows."""

import msgspec

from longrein.core import events as e
from longrein.core.ports import CallResult, VerbSchema
from longrein.providers import APIS
from longrein.session.model import Request
from longrein.session.session import Session

Turn = str | list[CallResult] | e.Replied


class Conversation:
    def __init__(self) -> None:
        self.opened: e.Opened | None = None
        self.turns: list[Turn] = []
        self.reply: e.Replied | None = None
        self.unanswered: dict[str, e.Call] = {}
        self.idle_replies = 0
        self._results: dict[str, e.CallEnded] = {}
        # Every API wants a reply's results next, so what is said meanwhile has to wait for them.
        self._held: list[str] = []
        self._request: Request | None = None
        self._encoded = 0

    @property
    def awaits_word(self) -> bool:
        """Whether the model spoke last, and is not in the middle of a turn."""
        last = self.turns[-1]
        return isinstance(last, e.Replied) and last.stop != "paused"

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Opened():
                self.opened, self.turns, self.reply = event, [event.opening], None
                self._request, self._encoded = None, 0
            case e.Replied(aside=False):
                self.turns.append(event)
                self.reply, self._results = event, {}
                self.unanswered = {call.id: call for call in event.calls}
                self.idle_replies += 1
            case e.CallEnded() if self.unanswered.pop(event.call, None):
                self._answer(event)
            case e.Told():
                self.idle_replies += event.about == "bad_call"
                self._say(event.text)
            case e.Steered():
                self.idle_replies = 0
                self._say(f"The user adds this to your task:\n{event.text}")
            case e.Returned():
                self._say(f"Verification failed. {event.reason}\n{event.details}\nPut it right, then `finish` again.")

    def request(self, session: Session) -> Request:
        """Each turn is encoded once, so a long conversation costs no more to send than to copy."""
        assert self.opened
        if not self._request:
            system, verbs = (session.store.blob(blob.sha256) for blob in (self.opened.system, self.opened.verbs))
            model = session.contract.models[self.opened.model]
            self._request = Request(model, system.decode(), msgspec.json.decode(verbs, type=list[VerbSchema]), [])
        api, items = APIS[self._request.model.api], self._request.items
        for turn in self.turns[self._encoded :]:
            if isinstance(turn, e.Replied):
                items += turn.items
            else:
                fresh = [api.said(turn)] if isinstance(turn, str) else api.results(turn)
                items += (msgspec.Raw(msgspec.json.encode(item)) for item in fresh)
        self._encoded = len(self.turns)
        return self._request

    def _answer(self, ended: e.CallEnded) -> None:
        assert self.reply
        self._results[ended.call] = ended
        if not (ended.verb == "finish" and ended.status == "invalid"):
            self.idle_replies = 0
        if not self.unanswered:
            pairs = ((call, self._results[call.id]) for call in self.reply.calls)
            self.turns += [[CallResult(call, end.text, end.status != "ok") for call, end in pairs], *self._held]
            self._held = []

    def _say(self, text: str) -> None:
        (self._held if self.unanswered else self.turns).append(text)
