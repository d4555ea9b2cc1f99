"""After repeated crashes, finds the task that causes them by starting the suspects one at a time."""

import time
from collections.abc import Iterable, Mapping

from longrein.core.task import Task
from longrein.supervisor.holding import Holding

SUSPECT_AFTER = 3
# All other work waits this long at most. It doubles with each further crash, so a slow culprit is caught too.
FIRST_TERM_S = 5


class Probation:
    def __init__(self, lapsed: Iterable[Task]) -> None:
        self._suspects = sorted(
            (t for t in lapsed if t.lapses >= SUSPECT_AFTER and not t.ended), key=lambda t: t.lapses
        )
        crashes = self._suspects[-1].lapses if self._suspects else 0
        self._until = time.monotonic() + FIRST_TERM_S * 2 ** (crashes - SUSPECT_AFTER) if crashes else 0
        self._tried: str | None = None

    def watching(self, running: Mapping[str, Holding]) -> bool:
        """Whether a suspect is running that has not got anywhere yet. Until it does, nothing else may start."""
        holding = running.get(self._tried or "")
        return bool(holding and holding.session.task.lapses and time.monotonic() < self._until)

    def next(self) -> str | None:
        self._tried = self._suspects.pop().id if self._suspects and time.monotonic() < self._until else None
        return self._tried
