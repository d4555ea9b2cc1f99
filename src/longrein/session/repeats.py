"""Notices an agent that repeats one failing call. It gets one warning, and is then stuck."""

import re
from collections import Counter

from longrein.core import events as e
from longrein.session.session import Session

# A second try is ordinary, since much fails by chance.
WARN_AT = 3
WARNING = (
    "`{verb}` has now failed {count} times with the same arguments and the same result, and nothing has changed "
    "in between. Do something else, or finish as `gave_up`. One more repeat ends the task."
)


class Repeats:
    """The failures since a call last succeeded, a file last changed, or a person last spoke."""

    def __init__(self) -> None:
        self.failures: Counter[tuple[str, str, str]] = Counter()
        # How often each failure had been seen when the agent was warned of it.
        self.warned: dict[tuple[str, str, str], int] = {}
        self._arguments: dict[str, str] = {}

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Replied() if event.calls:
                self._arguments = {call.id: call.arguments for call in event.calls}
            case e.CallEnded(status="ok") | e.Checkpoint() | e.Steered():
                self.failures, self.warned = Counter(), {}
            case e.CallEnded() if event.status != "interrupted" and event.verb != "finish":
                if event.call in self._arguments:
                    # Times and process ids differ between runs that fail in the same way.
                    self.failures[event.verb, self._arguments[event.call], re.sub(r"\d+", "", event.text)] += 1
            case e.Told(about="repeat"):
                self.warned |= {failure: count for failure, count in self.failures.items() if count >= WARN_AT}


def judge(session: Session) -> e.Ended | None:
    """For a runner to call between turns. It may record a warning for the model."""
    repeats = session.view(Repeats)
    for failure, count in repeats.failures.items():
        if count > repeats.warned.get(failure, count):
            summary = f"`{failure[0]}` failed {count} times in the same way, and a warning changed nothing."
            return e.Ended("error", summary, "stuck")
    for failure, count in repeats.failures.most_common():
        if count >= WARN_AT and failure not in repeats.warned:
            session.record(e.Told("repeat", WARNING.format(verb=failure[0], count=count)))
    return None
