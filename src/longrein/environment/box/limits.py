"""Holds a box to its limits. One that hits a limit is stopped whole, which frees what it took, and says which."""

import asyncio
import os
import shutil
import stat
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from longrein.core.config import BoxLimits
from longrein.core.errors import Fault
from longrein.environment.box.link import LinkedBox

GB = 2**30
WATCH_EVERY_S = 0.5
# Others may free space as fast as a box takes it, so its files are also counted now and then.
WALK_EVERY_S, WALKING_SHARE = 5, 0.01
# Temporary folders are held in memory, so one that is full must leave room for the processes.
MAX_TEMPORARY_BYTES = 4 * GB


class Allowance:
    """The limits of one workspace. It outlasts a restart of the box, as the files do."""

    def __init__(self, limits: BoxLimits, folder: Path) -> None:
        self.limits, self._folder, self._since = limits, folder, time.time_ns()
        self.memory_bytes = int(limits.memory_gb * GB)
        self.temporary_bytes = min(MAX_TEMPORARY_BYTES, self.memory_bytes // 2)
        self._free = shutil.disk_usage(folder).free
        # The store is on the same disk, and must be able to record what happened.
        self._disk_bytes = min(int(limits.disk_gb * GB), self._free // 2)
        self._written = self._at_most = 0
        self._next_walk = time.monotonic() + WALK_EVERY_S
        self.memory_words = f"{limits.memory_gb:g} GB of memory"
        self.processes_words = f"{limits.processes} processes"
        self.cpus_words = f"{limits.cpus:g} CPUs"
        self.disk_words = f"{round(self._disk_bytes / GB, 2):g} GB of disk"
        self.temporary_words = f"{round(self.temporary_bytes / GB, 2):g} GB for each temporary folder"

    async def disk_exceeded(self) -> bool:
        """Whether the files are over the limit and still growing: a command that removes some must be able to run."""
        # Walking is slow, so it is done early only if the whole disk has lost enough space for the box to be over.
        free = shutil.disk_usage(self._folder).free
        lost, self._free = max(0, self._free - free), free
        self._at_most += lost
        if not (lost and self._at_most > self._disk_bytes) and time.monotonic() < self._next_walk:
            return False
        before = self._written
        await self.measure()
        return self._written > max(self._disk_bytes, before + 2**20)

    async def measure(self) -> None:
        began = time.monotonic()
        self._written = self._at_most = await asyncio.to_thread(self._walk)
        self._next_walk = began + max(WALK_EVERY_S, (time.monotonic() - began) / WALKING_SHARE)

    def _walk(self) -> int:
        total, pending = 0, [str(self._folder)]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    found = entry.stat(follow_symlinks=False)
                    if stat.S_ISDIR(found.st_mode):
                        pending.append(entry.path)
                    elif found.st_ctime_ns >= self._since:
                        total += found.st_blocks * 512 // max(1, found.st_nlink)
        return total


class LimitedBox(LinkedBox):
    """The disk is watched here. Each kind of box says how it tells that memory or processes ran out."""

    def __init__(
        self, kind: str, python: str, allowance: Allowance, versions: dict[str, str], in_force: Sequence[str]
    ) -> None:
        super().__init__(kind, python, (*in_force, f"{allowance.disk_words} (watched)"), versions)
        self.allowance = allowance
        self.stopped_at: str | None = None
        self._watching: asyncio.Task[None] | None = None
        self._closing: asyncio.Task[None] | None = None

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        await super().start(argv, env=env, fds=fds)
        self._watching = asyncio.create_task(self._watch())

    async def exceeded(self) -> str | None:
        """The words for the limit on memory or on processes, if it was hit."""
        raise NotImplementedError

    async def release(self) -> None:
        """Removes whatever is left once the executor has gone."""

    async def enforce(self) -> None:
        if not self._closing:
            limit = await self.exceeded()
            if not limit and await self.allowance.disk_exceeded():
                limit = self.allowance.disk_words
            self.stopped_at = self.stopped_at or limit
        if self.stopped_at:
            await self.close()

    def connection_lost(self, exc: Exception | None) -> None:
        while self.stopped_at and self._jobs:
            self._jobs.popitem()[1].answer.set_result(Fault(f"The box was stopped at its limit of {self.stopped_at}."))
        super().connection_lost(exc)

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        if self._watching:
            self._watching.cancel()
        await super().close()
        await self.release()
        if self.stopped_at == self.allowance.disk_words:
            await self.allowance.measure()

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(WATCH_EVERY_S)
            await self.enforce()
