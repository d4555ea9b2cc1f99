"""Holds off the machine's idle sleep while work runs."""

import logging
import subprocess
import sys
import time
from pathlib import Path

from longrein.core.config import Config

log = logging.getLogger(__name__)

# Longer than the gap between two sessions, and than the longest wait for a provider.
LINGER_S = 360
SYSTEMD = ("systemd-inhibit", "--what=idle:sleep", "--who=Longrein", "--why=Tasks are running")


class Awake:
    def __init__(self) -> None:
        self._inhibitor: subprocess.Popen[bytes] | None = None
        self._busy_at: float | None = None

    def tick(self, config: Config, *, busy: bool) -> None:
        if busy:
            if self._busy_at is None:
                self._start(_default() if config.keep_awake is None else config.keep_awake)
            self._busy_at = time.monotonic()
        elif self._busy_at is not None and time.monotonic() - self._busy_at > LINGER_S:
            self.close()

    def close(self) -> None:
        if self._inhibitor:
            self._inhibitor.terminate()
            self._inhibitor.communicate()
        self._inhibitor = self._busy_at = None

    def _start(self, command: tuple[str, ...]) -> None:
        try:
            # `cat` ends when its input does, so the hold cannot outlive a supervisor that is killed.
            self._inhibitor = subprocess.Popen([*command, "cat"], stdin=subprocess.PIPE) if command else None
        except OSError as error:
            log.warning("Cannot hold off idle sleep: %s", error)


def _default() -> tuple[str, ...]:
    if sys.platform == "darwin":
        return ("caffeinate", "-i")
    return SYSTEMD if Path("/run/systemd/system").is_dir() else ()
