"""Stands in for the control groups that cannot be had: adds up a box's processes from outside, through /proc."""

import math
import os
import random
import re
import resource
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from longrein.environment.box.limits import Allowance

# Without this file, as on macOS, nothing can be watched.
_CHILDREN = Path("/proc/thread-self/children")


class Watch:
    def __init__(self, allowance: Allowance, held: Container[str], *, possible: bool = True) -> None:
        """`held` names the controllers that a control group has."""
        self._allowance, self._first = allowance, 0
        words = {"memory": allowance.memory_words, "pids": allowance.processes_words, "cpu": allowance.cpus_words}
        self.needed = {name for name in words if name not in held and possible and _CHILDREN.exists()}
        self.in_force = [
            f"{text} ({'cgroup' if name in held else 'affinity' if name == 'cpu' else 'watched'})"
            for name, text in words.items()
            if name in held or name in self.needed
        ]

    def begin(self, first: int, *, own_users: bool) -> None:
        """Before any command: the executor is then the last descendant of `first`, and commands inherit from it."""
        if not self.needed:
            return
        self._first, executor = first, [*_family(first)][-1]
        limits, available = self._allowance.limits, sorted(os.sched_getaffinity(0))
        if "cpu" in self.needed and limits.cpus < len(available):
            os.sched_setaffinity(executor, random.sample(available, math.ceil(limits.cpus)))
        # Forking can outrun the watch. Only in its own user namespace is the kernel's count that of the box alone.
        if "pids" in self.needed and own_users:
            most, (soft, _) = 2 * limits.processes, resource.prlimit(executor, resource.RLIMIT_NPROC)
            if soft == resource.RLIM_INFINITY or most < soft:
                resource.prlimit(executor, resource.RLIMIT_NPROC, (most, most))

    def exceeded(self) -> str | None:
        allowance, family = self._allowance, [*_family(self._first)] if self.needed - {"cpu"} else []

        def total(file: str, fields: str) -> int:
            return sum(_figure(pid, file, fields) for pid in family)

        if "pids" in self.needed and total("status", "Threads") > allowance.limits.processes:
            return allowance.processes_words
        # The first figure is quick, but counts a page once for each process that shares it.
        figures = (("status", "RssAnon|RssShmem|VmSwap"), ("smaps_rollup", "Pss_Anon|Pss_Shmem|SwapPss"))
        if "memory" in self.needed and all(total(*figure) * 1024 > allowance.memory_bytes for figure in figures):
            return allowance.memory_words
        return None


def _family(first: int) -> Iterator[int]:
    pending = [first]
    for pid in pending:
        yield pid
        with suppress(OSError):
            for thread in os.listdir(f"/proc/{pid}/task"):
                pending += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())


def _figure(pid: int, file: str, fields: str) -> int:
    try:
        text = Path(f"/proc/{pid}/{file}").read_text(errors="replace")
    except OSError:
        return 0
    return sum(map(int, re.findall(rf"^(?:{fields}):\s+(\d+)", text, re.MULTILINE)))
