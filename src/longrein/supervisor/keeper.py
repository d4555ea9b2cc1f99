"""The keeper: a small process that restarts a crashed supervisor, and hands it the keys that the old one had.

The supervisor tells it each key down a pipe, so they are never on disk. The end of that pipe means a crash, since a
supervisor that stops in good order kills its keeper first. The keeper then acts as any client would, and exits.
"""

import fcntl
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from longrein.core.errors import Fault
from longrein.settings.places import Places
from longrein.supervisor.connection import KEEPER_LOCK, Connection, Key, Knock

# After a fault such as a full disk, trying again at once would only fail again.
FIRST_PAUSE_S, LONGEST_PAUSE_S = 2, 30
POLL_S = 0.1


class Word(Struct, frozen=True, omit_defaults=True):
    """One line from the supervisor to its keeper."""

    keys: tuple[Key, ...] = ()
    # A tree whose keys are no longer needed.
    forget: str | None = None
    stay: bool = False
    fault: bool = False


class Keeper:
    """The supervisor's end of the pipe."""

    def __init__(self, places: Places, *, wanted: bool) -> None:
        """One that is not `wanted` does nothing: a supervisor in the foreground is restarted by whoever ran it."""
        self._places, self._wanted = places, wanted
        self._process: subprocess.Popen[bytes] | None = None
        self._words: dict[str, dict[str, Word]] = {}

    def ensure(self) -> None:
        """Starts the keeper, or another if it has died."""
        if not self._wanted or (self._process and self._process.poll() is None):
            return
        lock = os.open(self._places.state / KEEPER_LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH)
            argv = [sys.executable, "-P", "-m", "longrein.supervisor.keeper", str(lock), *map(str, self._places)]
            self._process = subprocess.Popen(
                argv, stdin=subprocess.PIPE, bufsize=0, pass_fds=[lock], start_new_session=True
            )
        finally:
            os.close(lock)
        for words in self._words.values():
            for word in words.values():
                self._send(word)

    def remember(self, knock: Knock) -> None:
        for key in knock.keys:
            self._keep(key.root, key.address, Word((key,)))
        if knock.stay:
            self._keep("", "", Word(stay=True))

    def forget(self, root: str) -> None:
        if self._words.pop(root, None):
            self._send(Word(forget=root))

    def faulted(self) -> None:
        self._send(Word(fault=True))

    def dismiss(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()

    def _keep(self, root: str, address: str, word: Word) -> None:
        self._words.setdefault(root, {})[address] = word
        self._send(word)

    def _send(self, word: Word) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(msgspec.json.encode(word) + b"\n")


def keep(lock: int, places: Places) -> None:
    keys: dict[str, dict[str, Key]] = {}
    stay, pause_s = False, 0
    for line in sys.stdin.buffer:
        with suppress(msgspec.DecodeError):  # A crash may cut the last line short.
            word = msgspec.json.decode(line, type=Word)
            for key in word.keys:
                keys.setdefault(key.root, {})[key.address] = key
            keys.pop(word.forget or "", None)
            stay, pause_s = stay or word.stay, FIRST_PAUSE_S * word.fault
    knock = Knock(tuple(key for tree in keys.values() for key in tree.values()), stay=stay, handover=True)
    due = time.monotonic() + pause_s
    # `longrein down` unlinks the lock, as does removing the state folder.
    while os.fstat(lock).st_nlink:
        supervisor = Connection(places)
        if time.monotonic() >= due or supervisor.reach():
            with suppress(Fault, OSError):
                return supervisor.knock(knock)
            pause_s = min(max(2 * pause_s, FIRST_PAUSE_S), LONGEST_PAUSE_S)
            due = time.monotonic() + pause_s
        time.sleep(POLL_S)
    return None


if __name__ == "__main__":
    keep(int(sys.argv[1]), Places(*map(Path, sys.argv[2:])))
