"""A control group for one box, where Linux lets this user make one: as root, or in a subtree delegated by systemd."""

import itertools
import os
import re
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from longrein.core.config import BoxLimits

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
CONTROLLERS = ("memory", "pids", "cpu")
PERIOD_US = 100_000
# The files that count how often a limit was hit, in version 2 and in version 1.
COUNTERS = {"memory": ("memory.events", "memory.oom_control"), "pids": ("pids.events",)}
_JOIN = 'while [ "$1" != -- ]; do echo 0 >"$1" || exit; shift; done; shift; exec "$@"'
_numbers = itertools.count()


def was_hit(counter: bytes) -> bool:
    """`max` is the only line for processes. For memory it counts mere reclaiming, and `oom_kill` is what matters."""
    return bool(re.search(rb"\Amax [1-9]|^oom_kill [1-9]", counter, re.MULTILINE))


class Group:
    def __init__(self, homes: dict[str, Path], limits: BoxLimits) -> None:
        name = f"longrein-{os.getpid()}-{next(_numbers)}"
        self.folders = {controller: home / name for controller, home in homes.items()}
        memory, quota = int(limits.memory_gb * 2**30), int(limits.cpus * PERIOD_US)
        # Each version of cgroups has only its own files, and those for swap may be missing.
        values: dict[str, dict[str, object]] = {
            "memory": {
                "memory.max": memory,
                "memory.swap.max": 0,
                "memory.limit_in_bytes": memory,
                "memory.memsw.limit_in_bytes": memory,
            },
            "pids": {"pids.max": limits.processes},
            "cpu": {"cpu.max": f"{quota} {PERIOD_US}", "cpu.cfs_quota_us": quota},
        }
        try:
            for controller, folder in self.folders.items():
                folder.mkdir(exist_ok=True)
                if not (files := [file for file in values[controller] if (folder / file).exists()]):
                    raise OSError(f"{folder} has no {controller} controller")
                for file in files:
                    (folder / file).write_text(str(values[controller][file]))
        except OSError:
            self.remove()
            raise

    def joining(self) -> list[str]:
        """The start of a command that runs the rest of itself in the group."""
        # A thread that moves itself by `tasks` takes no system-wide lock, which would cost milliseconds.
        files = (f / ("tasks" if (f / "tasks").exists() else "cgroup.procs") for f in set(self.folders.values()))
        return ["/bin/sh", "-c", _JOIN, "sh", *map(str, files), "--"]

    def hit(self, controller: str) -> bool:
        for name in COUNTERS[controller] if controller in self.folders else ():
            with suppress(OSError):
                return was_hit((self.folders[controller] / name).read_bytes())
        return False

    def remove(self) -> None:
        for folder in self.folders.values():
            with suppress(OSError):
                folder.rmdir()


@cache
def homes(limits: BoxLimits) -> dict[str, Path]:
    """For each controller that proves usable with these limits, the folder to make groups in."""
    usable = {}
    for controller, home in candidates().items():
        with suppress(OSError):
            _sweep(home)
            trial = Group({controller: home}, limits)
            joined = subprocess.run([*trial.joining(), "/bin/sh", "-c", ":"], capture_output=True).returncode == 0
            trial.remove()
            if joined:
                usable[controller] = home
    return usable


def candidates() -> dict[str, Path]:
    found: dict[str, Path] = {}
    with suppress(OSError):
        for _, names, path in (line.split(":", 2) for line in MEMBERSHIP.read_text().splitlines()):
            if names:
                found |= {name: ROOT / name / path[1:] for name in names.split(",") if name in CONTROLLERS}
            elif (ROOT / "cgroup.controllers").exists():
                # In version 2 a group with processes has no children, so a box goes beside ours. It must not escape
                # a limit on memory that way.
                own = ROOT / path[1:]
                home, ceiling = (own if own == ROOT else own.parent), own / "memory.max"
                if not ceiling.exists() or ceiling.read_text().strip() == "max":
                    offered = (home / "cgroup.subtree_control").read_text().split()
                    found |= {name: home for name in CONTROLLERS if name in offered}
    return found


def _sweep(home: Path) -> None:
    """Removes the groups of supervisors that were killed. The kernel refuses if one is in use."""
    for folder in home.glob("longrein-*-*"):
        if not Path("/proc", folder.name.split("-")[1]).exists():
            with suppress(OSError):
                folder.rmdir()
