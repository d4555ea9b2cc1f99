"""A session: what a runner and its verbs are given to work with."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.errors import Fault
from longrein.core.task import Task
from longrein.core.text import one_line, some
from longrein.environment.opening import OpenBox
from longrein.session.authority import Authority
from longrein.session.gate import Gate
from longrein.session.journal import Journal
from longrein.session.progress import Answers, Calls
from longrein.session.services import Services
from longrein.trees.objects import Objects, printable

# One command can be refused for thousands of files, and for the same reason.
MAX_REFUSALS_PER_CALL = 20
MAX_DIFF_BYTES = 8 * 2**20
MAX_SUBJECTS = 50
_SUBJECT = re.compile(r"^Subject: \[PATCH\] (.*)", re.MULTILINE)
NEW_BOX = (
    "Your box was replaced. The project's files are as at your last finished call. "
    "Background processes, /tmp, ignored files that you made and your git commits are gone."
)
RESTARTED_BOX = "Your box was restarted: background processes and /tmp are gone."


class Session:
    def __init__(self, services: Services, journal: Journal, contract: Contract) -> None:
        self.services, self.journal, self.contract = services, journal, contract
        self.store, self.record, self.view = services.store, journal.record, journal.view
        self.durable = services.durable
        self.gate, self.authority = Gate(self), Authority(self)
        # Whatever is entered here is closed when the session ends, however it ends.
        self.resources = AsyncExitStack()
        self.interruptible = False
        self._box: OpenBox | None = None
        self._opening = asyncio.Lock()

    @property
    def task(self) -> Task:
        return self.journal.task

    @cached_property
    def objects(self) -> Objects:
        return Objects.of(self.services.places.project(self.contract.snapshot.root))

    @property
    def changed(self) -> tuple[str, ...]:
        """The files in which the last checkpoint differs from the base."""
        task = self.task
        return self.objects.paths(task.base, task.tree) if task.tree != task.base else ()

    def put(self, data: bytes) -> e.Blob:
        return self.store.put(self.task.id, data)

    def answer(self, id: str) -> e.Answered | None:
        return self.view(Answers).given.get(id)

    def request(self, id: str, topic: str, reason: str, choices: tuple[str, ...] = (), **details: Any) -> e.Asked:
        """A step that parks the task for a person. Look for its `answer` first: the runner will be here again."""
        until = self.store.db.now() + self.services.config.answer_within_hours * 3600
        return e.Asked(id, topic, reason, details, choices, until)

    def ask_to_try_again(self, topic: str, trouble: str) -> e.Asked | None:
        """For a trouble that only a person can cure. None if they said no the last time."""
        earlier = self.view(Answers).about(topic)
        if earlier and not earlier[-1][1].approved:
            return None
        return self.request(f"{topic}/{len(earlier)}", topic, f"{trouble} Approve to try again.")

    @contextmanager
    def interruptions(self, *, allowed: bool) -> Iterator[None]:
        """A pause or a cancel waits while they are not, so that no outside effect is left unknown and nothing open."""
        was, self.interruptible = self.interruptible, allowed
        try:
            yield
        finally:
            self.interruptible = was

    async def box(self) -> OpenBox:
        """The session's one box, on its last checkpoint. It is opened at first use."""
        if self._box and self._box.running:
            return self._box
        async with self._opening:
            if not self._box:
                self._box, notice = await self.authority.agent_box(), NEW_BOX
            elif not self._box.running:
                limit = self._box.box.stopped_at
                await self._box.start()
                notice = f"{RESTARTED_BOX} It had hit its limit of {limit}." if limit else RESTARTED_BOX
            else:
                return self._box
            told = [e.Told("box", notice)] if self.view(Calls).box_used else []
            self.record(*told, self._box.event())
        return self._box

    async def checkpoint(self, call: str | None = None) -> list[e.Event]:
        """The events for what has changed in the workspace. Writes out of scope are undone. The caller records them."""
        if not (box := self._box) or box.spec.read_only:
            return []
        box.workspace.scope = self.contract.scope
        capture = await box.capture()
        events: list[e.Event] = []
        if capture.tree != self.task.tree:
            events.append(await self.moved_to(capture.tree, call=call))
        if capture.refused and box.running:
            await box.undo(capture)
        paths = [(printable(change.path), why) for change, why in capture.refused]
        events += [e.Refused(f"write {path}", why, call) for path, why in paths[:MAX_REFUSALS_PER_CALL]]
        if rest := [path for path, _ in paths[MAX_REFUSALS_PER_CALL:]]:
            events.append(e.Refused(f"write {some(rest)}", "these are out of scope too", call))
        return events

    async def moved_to(self, tree: str, *, call: str | None = None, by: str | None = None) -> e.Checkpoint:
        """The event that makes `tree` the task's work. A runner that makes trees itself must have no box open."""
        old = self.task.tree
        files, diff = await asyncio.to_thread(lambda: (self.objects.paths(old, tree), self.objects.diff(old, tree)))
        if self.store.depot:
            await asyncio.to_thread(self.store.share, self.task, tree)
        return e.Checkpoint(tree, files, self.put(self.authority.secrets.redact(diff)[:MAX_DIFF_BYTES]), call, by)

    async def keep_commits(self) -> None:
        """The box's repository goes with the box, and a commit may hold work that no checkpoint does."""
        with suppress(Fault):  # The tree matters more, and is still to be taken.
            if self._box and (patches := self.authority.secrets.redact(await self._box.commits())):
                subjects = _SUBJECT.findall(patches.decode(errors="replace"))[:MAX_SUBJECTS]
                self.record(e.Committed(tuple(one_line(line, 100) for line in subjects), self.put(patches)))

    async def stop_box(self) -> None:
        """Ends every process of the agent's, and only then takes the tree."""
        if self._box and self._box.running:
            await self.keep_commits()
            await self._box.stop()
            if events := await self.checkpoint():
                self.record(*events)

    async def close_box(self) -> None:
        """Throws the workspace away, with whatever no checkpoint holds."""
        box, self._box = self._box, None
        if box:
            await box.close()

    async def close(self) -> None:
        try:
            await self.resources.aclose()
        finally:
            await self.close_box()

    def forget(self) -> None:
        """Its parts point back at it, so without this all that it has read would wait for a search for cycles."""
        del self.gate, self.authority
