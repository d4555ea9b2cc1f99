"""A ledger as the rows of a timeline. A call's start and its result are one row."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from longrein.client.reading import timeline
from longrein.client.reading.timeline import Line
from longrein.console import diffs
from longrein.core import events as e
from longrein.core.text import one_line
from longrein.store import Store, ledger

# A browser slows down well before the largest stored output. The whole can be downloaded.
MAX_TEXT = 100_000
MAX_DIFF_LINES = 2000


class Step(NamedTuple):
    entry: e.Entry
    line: Line
    result: e.Entry | None = None

    @property
    def kind(self) -> str:
        return ledger.kind_of(self.entry.event)

    @property
    def entries(self) -> list[e.Entry]:
        return [self.entry, *filter(None, [self.result])]

    @property
    def ended(self) -> e.CallEnded | None:
        event = self.entries[-1].event
        return event if isinstance(event, e.CallEnded) else None

    @property
    def preview(self) -> str:
        return one_line(self.ended.text, timeline.WIDTH) if self.result and self.ended else ""

    @property
    def images(self) -> list[e.Blob]:
        """Whichever kind of event holds them."""
        fields = (getattr(entry.event, name, None) for entry in self.entries for name in ("image", "images"))
        return list(ledger.blobs_of(tuple(fields)))


class Detail(NamedTuple):
    """What lies behind one event."""

    seq: int
    label: str
    text: str
    diff: diffs.Diff | None
    cut: bool


def steps(entries: Iterable[e.Entry]) -> list[Step]:
    found: list[Step] = []
    started: dict[str, int] = {}
    for entry in entries:
        event = entry.event
        if isinstance(event, e.CallEnded) and (at := started.pop(event.call, None)) is not None:
            found[at] = found[at]._replace(result=entry)
            continue
        if isinstance(event, e.CallStarted):
            started[event.call] = len(found)
        found.append(Step(entry, timeline.describe(event)))
    # An accepted `finish` is shown as the proposal that follows it.
    return [step for step in found if not (step.ended and (step.ended.verb, step.ended.status) == ("finish", "ok"))]


def details(store: Store, entries: Iterable[e.Entry]) -> Iterator[Detail]:
    for entry in entries:
        event, text = entry.event, whole(store, entry.event)
        if isinstance(event, e.Checkpoint):
            diff = diffs.parse(text, MAX_DIFF_LINES)
            yield Detail(entry.seq, "", "", diff, diff.cut)
        else:
            label = {e.CallStarted: "Arguments", e.CallEnded: "Output", e.Checked: "Output"}.get(type(event), "")
            cut = len(text) > MAX_TEXT
            yield Detail(
                entry.seq, label, f"{text[: MAX_TEXT // 2]}\n[…]\n{text[-MAX_TEXT // 2 :]}" if cut else text, None, cut
            )


def whole(store: Store, event: e.Event) -> str:
    """The event's text or, where it has none, its fields."""
    if isinstance(event, e.Replied):
        return "\n".join(filter(None, (event.text, *(f"{call.verb} {call.arguments}" for call in event.calls))))
    if (text := timeline.content(store, event)) or isinstance(event, e.Checked | e.Checkpoint):
        return text
    fields = event.arguments if isinstance(event, e.CallStarted) else msgspec.json.decode(ledger.encode(event))
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else ledger.encode(value).decode()}"
        for name, value in fields.items()
    )
