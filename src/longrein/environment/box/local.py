"""Limits for a box whose processes are our own children: a control group where allowed, and otherwise a watch."""

import os
import sys
from collections.abc import Mapping, Sequence

from longrein.environment.box import cgroups
from longrein.environment.box.limits import Allowance, LimitedBox
from longrein.environment.box.watch import Watch

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))


class LocalBox(LimitedBox):
    def __init__(self, kind: str, allowance: Allowance, versions: dict[str, str], *also: str) -> None:
        try:
            self._group = cgroups.Group(cgroups.homes(allowance.limits), allowance.limits)
        except OSError:  # What was delegated has been taken back since.
            self._group = cgroups.Group({}, allowance.limits)
        self._outside = Watch(allowance, self._group.folders)
        super().__init__(kind, PYTHON, allowance, versions, (*also, *self._outside.in_force))

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        try:
            await super().start([*(self._group.joining() if self._group.folders else ()), *argv], env=env, fds=fds)
        except BaseException:
            self._group.remove()
            raise
        self._outside.begin(self._process.pid, own_users=self.kind != "host")

    async def exceeded(self) -> str | None:
        if self._group.hit("pids"):
            return self.allowance.processes_words
        return self.allowance.memory_words if self._group.hit("memory") else self._outside.exceeded()

    async def release(self) -> None:
        self._group.remove()
