"""Limits for a box whose processes run on this kernel: a control group where allowed, and otherwise a watch."""

import math
import os
import random
import re
import resource
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from longrein.core.errors import Fault
from longrein.environment.box import cgroups
from longrein.environment.box.limits import Allowance, LimitedBox

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
# Without this file, as on macOS, nothing can be watched.
_CHILDREN = Path("/proc/thread-self/children")


class LocalBox(LimitedBox):
    def __init__(self, kind: str, allowance: Allowance, versions: dict[str, str], *also: str) -> None:
        homes = cgroups.homes(allowance.limits)
        self._unheld = {name for name in cgroups.CONTROLLERS if name not in homes and _CHILDREN.exists()}
        words = {"memory": allowance.memory_words, "pids": allowance.processes_words, "cpu": allowance.cpus_words}
        in_force = [
            f"{text} ({'cgroup' if name in homes else 'affinity' if name == 'cpu' else 'watched'})"
            for name, text in words.items()
            if name in homes or name in self._unheld
        ]
        super().__init__(kind, PYTHON, allowance, versions, (*also, *in_force))
        try:
            self._group = cgroups.Group(homes, allowance.limits)
        except OSError as error:
            raise Fault(f"The box cannot start: its control group cannot be made ({error}).") from None

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        try:
            await super().start([*(self._group.joining() if self._group.folders else ()), *argv], env=env, fds=fds)
        except BaseException:
            self._group.remove()
            raise
        if self._unheld:
            self._restrain([*_family(self._process.pid)][-1])

    async def exceeded(self) -> str | None:
        allowance = self.allowance
        family = list(_family(self._process.pid)) if self._unheld - {"cpu"} else []

        def total(file: str, *fields: str) -> int:
            return sum(_figure(pid, file, fields) for pid in family)

        if self._group.hit("pids") or (
            "pids" in self._unheld and total("status", "Threads") > allowance.limits.processes
        ):
            return allowance.processes_words
        # The first figure is quick, but counts a page once for each process that shares it.
        if self._group.hit("memory") or (
            "memory" in self._unheld
            and total("status", "RssAnon", "RssShmem", "VmSwap") * 1024 > allowance.memory_bytes
            and total("smaps_rollup", "Pss_Anon", "Pss_Shmem", "SwapPss") * 1024 > allowance.memory_bytes
        ):
            return allowance.memory_words
        return None

    async def release(self) -> None:
        self._group.remove()

    def _restrain(self, executor: int) -> None:
        """Commands inherit these from the executor."""
        limits, available = self.allowance.limits, sorted(os.sched_getaffinity(0))
        if "cpu" in self._unheld and limits.cpus < len(available):
            os.sched_setaffinity(executor, random.sample(available, math.ceil(limits.cpus)))
        # Forking can outrun the watch. Only in a user namespace is the kernel's count that of the box alone.
        if "pids" in self._unheld and self.kind != "host":
            most, (soft, _) = 2 * limits.processes, resource.getrlimit(resource.RLIMIT_NPROC)
            if soft == resource.RLIM_INFINITY or most < soft:
                resource.prlimit(executor, resource.RLIMIT_NPROC, (most, most))


def _family(first: int) -> Iterator[int]:
    pending = [first]
    for pid in pending:
        yield pid
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                pending += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())


def _figure(pid: int, file: str, fields: Sequence[str]) -> int:
    try:
        text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    except OSError:
        return 0
    return sum(map(int, re.findall(rf"^(?:{'|'.join(fields)}):\s+(\d+)", text, re.MULTILINE)))
