"""The requests that were let go to change something at a site, as a view of the ledger."""

from longrein.core import events as e

SEND = "browser.send"


class Sends:
    """The call `c3.2` is the second step of `c3`, and `c3.2.x` a request that this step made."""

    def __init__(self) -> None:
        self.started: dict[str, e.CallStarted] = {}
        # Every call in the browser that has begun and has no result, with its verb, oldest first.
        self.unfinished: dict[str, str] = {}

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.CallStarted() if event.verb == "steps" or event.verb.startswith("browser."):
                self.unfinished[event.call] = event.verb
                if event.verb == SEND:
                    self.started[event.call] = event
            case e.CallEnded():
                self.unfinished.pop(event.call, None)

    def within(self, call: str) -> list[e.CallStarted]:
        return [send for id, send in self.started.items() if id.startswith(f"{call}.")]


def step_number(call: str) -> int:
    return int(call.split(".")[-2])
