"""What the model sees, as a view of the ledger. Within one conversation it only grows."""

from collections.abc import Iterator

import msgspec

from longrein.core import events as e
from longrein.core import images
from longrein.core.contract import Contract, Model
from longrein.core.ports import CallResult, VerbSchema
from longrein.core.text import head_and_tail
from longrein.providers import APIS
from longrein.runners.agent.window import IMAGE_BYTES, Gauge
from longrein.session.model import Request
from longrein.store import Store

Results = list[tuple[e.Call, e.CallEnded]]
Turn = str | Results | e.Replied

WITHHELD = "[The provider rejected this result, or one sent with it. It is stored at {}; `recall` can search it.]"
NO_IMAGES = "[The provider rejected its images.]"


class Conversation:
    def __init__(self) -> None:
        self.opened: e.Opened | None = None
        self.turns: list[Turn] = []
        self.reply: e.Replied | None = None
        self.unanswered: dict[str, e.Call] = {}
        self.idle_replies = 0
        self.gauge = Gauge()
        # What the model has yet to reply to. A new conversation must pass it on.
        self.unseen_results: Results = []
        self.unseen_words: list[str] = []
        # A steer can arrive while a request is under way, so it joins the turns only once the runner has told it.
        self.untold_steers: list[str] = []
        # The compaction that led to this conversation, and a summary that was bought for the next.
        self.compacted: e.Compacted | None = None
        self.summary: str | None = None
        self._results: dict[str, e.CallEnded] = {}
        # Every API wants a reply's results next, so what is said meanwhile has to wait for them.
        self._held: list[str] = []
        self._request: Request | None = None
        self._encoded = 0

    @property
    def awaits_word(self) -> bool:
        """Whether the model spoke last, and is not in the middle of a turn."""
        return bool(self.reply and self.turns[-1] is self.reply and self.reply.stop != "paused")

    @property
    def tokens(self) -> int:
        return self.gauge.tokens

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Opened():
                self.opened, self.turns, self.reply, self.summary = event, [event.opening], None, None
                self._request, self._encoded, self.gauge = None, 0, Gauge(event)
                self.untold_steers = []
            case e.Compacted():
                self.compacted = event
            case e.Replied(aside=True):
                self.summary = event.text
            case e.Replied():
                self.turns.append(event)
                self.gauge.replied(event)
                self.reply, self._results, self.summary = event, {}, None
                self.unanswered = {call.id: call for call in event.calls}
                self.unseen_results, self.unseen_words = [], []
                self.idle_replies += 1
            case e.CallEnded() if self.unanswered.pop(event.call, None):
                self._answer(event)
            case e.Withheld():
                self._withhold(event)
            case e.Told(about="steer" | "person"):
                self.idle_replies = 0
                if event.about == "steer":
                    del self.untold_steers[:1]
                self._say(event.text, standing=True)
            case e.Told(about="box") if event.text in self._held:
                pass
            case e.Told():
                self.idle_replies += event.about == "bad_call"
                self._say(event.text, standing=event.about == "earlier_task")
            case e.Answered():
                self.idle_replies = 0
            case e.Steered():
                self.untold_steers.append(event.text)
            case e.Returned():
                self._say(f"Verification failed. {event.reason}\n{event.details}\nPut it right, then `finish` again.")

    def request(self, store: Store, contract: Contract) -> Request:
        """Each turn is encoded once, so a long conversation costs no more to send than to copy."""
        assert self.opened
        if not self._request:
            system, verbs = (store.blob(blob.sha256) for blob in (self.opened.system, self.opened.verbs))
            model = contract.models[self.opened.model]
            self._request = Request(model, system.decode(), msgspec.json.decode(verbs, type=list[VerbSchema]), [])
            self.gauge.least = 0
            self.gauge.sent(model, self._request.system, verbs.decode())
        model, items = self._request.model, self._request.items
        for turn in self.turns[self._encoded :]:
            if isinstance(turn, e.Replied):
                items += turn.items
                continue
            if isinstance(turn, str):
                fresh = [APIS[model.api].said(turn)]
                self.gauge.sent(model, turn)
            else:
                fresh = APIS[model.api].results([_result(store, model, *pair) for pair in turn])
                self.gauge.sent(model, *(ended.text for _, ended in turn))
            items += (msgspec.Raw(msgspec.json.encode(item)) for item in fresh)
        self._encoded = len(self.turns)
        return self._request

    def to_withhold(self, why: str) -> e.Withheld | None:
        """What a rejected request has that the last accepted one had not: first its images, then its results."""
        if pictured := tuple(call.id for call, ended in self.unseen_results if ended.images):
            return e.Withheld(pictured, why, only_images=True)
        calls = tuple(call.id for call, ended in self.unseen_results if ended.text != WITHHELD.format(call.id))
        return e.Withheld(calls, why) if calls else None

    def transcript(self) -> Iterator[tuple[str, str]]:
        """Who said what, in the same terms for every API."""
        for turn in self.turns:
            if isinstance(turn, str):
                yield "longrein", turn
            elif isinstance(turn, e.Replied):
                calls = (f"{call.id}: {call.verb} {call.arguments}" for call in turn.calls)
                yield "model", "\n".join(filter(None, (turn.text, *calls)))
            else:
                for call, ended in turn:
                    yield f"result of {call.id}", "\n".join([ended.text, *(f"[image {i}]" for i in ended.images)])

    def _answer(self, ended: e.CallEnded) -> None:
        assert self.reply and self.opened
        if window := self.opened.window:  # As many characters as the window has tokens: about a quarter of it.
            ended = msgspec.structs.replace(ended, text=head_and_tail(ended.text, window, ended.call))
        self._results[ended.call] = ended
        self.gauge.size += len(ended.text.encode()) + IMAGE_BYTES * len(ended.images)
        if not (ended.verb == "finish" and ended.status == "invalid"):
            self.idle_replies = 0
        if not self.unanswered:
            self.unseen_results = [(call, self._results[call.id]) for call in self.reply.calls]
            self.turns += [self.unseen_results, *self._held]
            self._held = []

    def _withhold(self, withheld: e.Withheld) -> None:
        """No reply has followed these results, so replacing them leaves all that the provider accepted as it was."""
        for at, (call, ended) in enumerate(self.unseen_results):
            if call.id in withheld.calls:
                text = f"{ended.text}\n{NO_IMAGES}" if withheld.only_images else WITHHELD.format(call.id)
                self.unseen_results[at] = call, msgspec.structs.replace(ended, text=text, images=())
        self._request, self._encoded = None, 0

    def _say(self, text: str, *, standing: bool = False) -> None:
        """What is `standing` is in every opening anyway."""
        (self._held if self.unanswered else self.turns).append(text)
        self.gauge.size += len(text.encode())
        if not standing:
            self.unseen_words.append(text)


def _result(store: Store, model: Model, call: e.Call, ended: e.CallEnded) -> CallResult:
    wanted = ended.images[: images.MAX_IMAGES_PER_CALL] if model.config.images else ()
    shown = tuple(filter(images.sendable, (store.blob(image.sha256) for image in wanted)))
    text = ended.text
    if len(shown) < len(ended.images):
        limit = f"at most {images.MAX_IMAGES_PER_CALL} are, of up to {images.MAX_IMAGE_BYTES:,} bytes each"
        text += f"\n[Not all its images are shown: {limit if model.config.images else 'this model takes none'}.]"
    return CallResult(call, text, ended.status != "ok", shown)
