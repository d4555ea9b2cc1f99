"""Where things stand with the agent, as a view of the ledger."""

from longrein.core import events as e

PERMISSION = "permission"


def late(ended: e.CallEnded) -> str:
    """A result that did not reach the agent as the answer to its call."""
    return f"Your call of `{ended.verb}` has ended ({ended.status}):\n{ended.text}"


class Dialogue:
    def __init__(self) -> None:
        self.prompts = self.reminders = self.calls = 0
        # What it has yet to be told.
        self.news: list[str] = []
        # Its calls through the gate that have no result yet.
        self.unanswered: dict[str, e.Call] = {}
        self.saved: e.Saved | None = None
        self.permitted: set[str] = set()
        self._asked: dict[str, str] = {}
        self._cut_off = False

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Prompted():
                self.prompts, self.news, self._cut_off = self.prompts + 1, [], False
            case e.Claimed():
                self._cut_off = True
            case e.Saved():
                self.saved = event
            case e.Permitted():
                self.permitted.add(event.request)
            case e.Relayed(call=call):
                self.calls += 1
                self.unanswered[call.id] = call
            case e.CallEnded() if self.unanswered.pop(event.call, None) and self._cut_off:
                self.news.append(late(event))
            case e.Told(about="reminder" | "undone" | "late"):
                self.reminders += event.about == "reminder"
                self.news.append(event.text)
            case e.Checkpoint():
                self.reminders = 0
            case e.Steered():
                self.reminders = 0
                self.news.append(f"The user adds this to your task:\n{event.text}")
            case e.Returned():
                self.news.append(f"Verification failed. {event.reason}\n{event.details}\nPut it right, then `finish`.")
            case e.Asked() if event.topic == PERMISSION:
                self._asked[event.id] = event.details["title"]
            case e.Answered() if title := self._asked.pop(event.id, None):
                verdict = "approved. Make exactly the same call again" if event.approved else "rejected"
                self.news.append(f"What you asked permission for ({title}) was {verdict}. {event.text}".strip())
