"""A task's ledger as its session sees it. All that a session knows is a view of these events."""

import time
from typing import cast

from longrein.core.events import Entry, Event
from longrein.core.task import Task
from longrein.core.views import View, fold
from longrein.store import Store

# Less active time than this waits for a later write, or for the `last` of its session.
LEAST_BILLED_S = 0.05


class Journal:
    """It may outlive one session, so that a parent which wakes often does not read its ledger again each time."""

    def __init__(self, store: Store, task: Task) -> None:
        self.store, self.task = store, task
        self.entries: list[Entry] = []
        # Set by each event that another writer adds, so that a session does not park on stale knowledge.
        self.news = False
        self._views: dict[type, View] = {}
        self._epoch, self._since = task.epoch, time.monotonic()

    def begin(self, task: Task) -> None:
        """Starts writing under the claim that `task` was just given."""
        self.task, self._epoch, self._since = task, task.epoch, time.monotonic()
        self.refresh()

    @property
    def unbilled_s(self) -> float:
        """Active time that the store does not know of yet. This clock stands still while the machine sleeps."""
        return time.monotonic() - self._since

    def record(self, *events: Event, last: bool = False) -> None:
        """Writes the events together or not at all. They reach the disk with the next shared commit."""
        seconds = unbilled if (unbilled := self.unbilled_s) > LEAST_BILLED_S or last else 0.0
        self._since += seconds
        self.task = task = self.store.append(self.task.id, *events, epoch=self._epoch, seconds=seconds)
        if task.seq == len(self.entries) + len(events):
            for event in events:
                self._add(Entry(len(self.entries) + 1, task.updated, event))
        else:
            self.refresh()

    def refresh(self) -> None:
        for entry in self.store.entries(self.task.id, len(self.entries)):
            self.news = True
            self._add(entry)
        if self.task.seq < len(self.entries):
            self.task = self.store.get(self.task.id)

    def view[V: View](self, kind: type[V]) -> V:
        """The one instance of this view, which stays up to date from now on."""
        if kind not in self._views:
            self._views[kind] = fold(kind, self.entries)
        return cast(V, self._views[kind])

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        for view in self._views.values():
            view.apply(entry)
