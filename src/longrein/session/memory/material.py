"""The third layer of memory: all that a task has seen, kept as addresses and out of the prompt."""

from collections import deque
from typing import NamedTuple

from longrein.core import events as e
from longrein.core.text import one_line

# The arguments that tell one call of a verb from another, best first.
SUBJECTS = ("command", "pattern", "query", "url", "path", "glob")
# Their results are the agent's own words, which prove nothing.
OWN_WORDS = ("note", "remember", "recall", "finish")
RECENT_COMMANDS = 8


class Done(NamedTuple):
    """A call that has its result."""

    seq: int
    subject: str
    ended: e.CallEnded

    def __str__(self) -> str:
        code = f", exit code {self.ended.exit_code}" if self.ended.exit_code else ""
        subject = f" `{one_line(self.subject, 120)}`" if self.subject else ""
        images = ", with images" if self.ended.images else ""
        return f"{self.ended.call}: {one_line(self.ended.verb, 80)}{subject} ({self.ended.status}{code}{images})"


class Material:
    def __init__(self) -> None:
        self.calls: dict[str, Done] = {}
        self.commands: deque[Done] = deque(maxlen=RECENT_COMMANDS)
        self.last_runs: dict[str, Done] = {}
        self.notes: list[e.Noted] = []
        # Each entry that a finding may rest on, by its number, as one line.
        self.entries: dict[int, object] = {}
        self._names: dict[str, int] = {}
        self._subjects: dict[str, str] = {}
        self._refs: dict[str, str] = {}

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Replied():
                self._refs |= {call.id: call.ref for call in event.calls}
            case e.CallStarted():
                given = event.arguments
                subject = next((given[key] for key in SUBJECTS if key in given), next(iter(given.values()), ""))
                self._subjects[event.call] = str(subject).strip()
            case e.CallEnded():
                done = self.calls[event.call] = Done(entry.seq, self._subjects.pop(event.call, ""), event)
                names = ("last", event.call, self._refs.pop(event.call, ""), done.subject, event.output)
                if event.verb not in OWN_WORDS and event.status != "invalid":
                    self._evidence(entry.seq, done, *names)
                if event.exit_code is not None:
                    self.commands.append(done)
                    self.last_runs[done.subject] = done
            case e.Checked():
                line = f"the check `{one_line(event.command, 120)}` {event.status}, {event.output}"
                # The first check runs beside the agent, who never sees it, so it takes no name from the agent's calls.
                own = self._names if event.phase == "before" else {}
                self._evidence(entry.seq, line, *(n for n in (event.command, event.output) if str(n) not in own))
            case e.Noted():
                self.notes.append(event)

    def find(self, evidence: str) -> int | None:
        """The entry that an address, a command or a path stands for. Of several, the latest."""
        return self._names.get(evidence.strip().strip("`"))

    def note(self, noted: e.Noted) -> str:
        evidence = f" [evidence: {self.entries[noted.evidence]}]" if noted.evidence else ""
        return f"{noted.type}: {' '.join(noted.text.split())}{evidence}"

    def _evidence(self, seq: int, line: object, *names: object) -> None:
        self.entries[seq] = line
        self._names |= {str(name): seq for name in (*names, seq) if name}
