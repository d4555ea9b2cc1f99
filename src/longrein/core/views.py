"""A view is a fold of a ledger. All that is known about a task, beyond its record, is one."""

from collections.abc import Iterable
from typing import Protocol

from longrein.core.events import Entry


class View(Protocol):
    """It is made with no arguments, and sees each entry once, in order."""

    def apply(self, entry: Entry) -> None: ...


def fold[V: View](kind: type[V], entries: Iterable[Entry]) -> V:
    view = kind()
    for entry in entries:
        view.apply(entry)
    return view
