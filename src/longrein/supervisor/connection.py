"""A client's line to the supervisor, which it starts if need be. Tasks travel by the store, not by this."""

import fcntl
import os
import re
import select
import socket
import subprocess
import sys
import time
from contextlib import closing, suppress

import msgspec
from msgspec import Struct

from longrein.core.errors import Fault
from longrein.environment import locks
from longrein.settings.places import Places
lazy from longrein.core.config import Config
lazy from longrein.environment import machine

START_TIMEOUT_S = 30
POLL_S = 0.005
READY, NUDGE = b"ready\n", b"\n"
KEEPER_LOCK = "keeper.lock"
NO_SUPERVISOR = "With `temporal` set, workers run the tasks: start one with `longrein worker`."
# The supervisor serves many terminals, so it takes from the first only what describes the machine. Never a key.
_INHERITED = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|SSH_AUTH_SOCK|DISPLAY|WAYLAND_DISPLAY"
    r"|XAUTHORITY|PYTHON\w+|SSL_CERT_\w+|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|LONGREIN_\w+|(?i:(https?|all|no)_proxy)"
    r"|DOCKER_(HOST|CONTEXT|CONFIG)|CONTAINER_(HOST|CONNECTION)|CONTAINERS_\w*CONF"
)


class Key(Struct, frozen=True):
    """A secret value for the tasks of one tree, and what it is for."""

    root: str
    address: str
    value: str


class Knock(Struct, frozen=True, omit_defaults=True):
    """Any knock makes the supervisor look at the store."""

    keys: tuple[Key, ...] = ()
    # Only fill in keys that are missing: looking at a task must not change whose account it runs on.
    spare: bool = False
    # Keep running when there is no work.
    stay: bool = False
    stop: bool = False
    # From the keeper of a supervisor that crashed, with all the keys that it had.
    handover: bool = False


def is_up(places: Places) -> bool:
    """Whether a supervisor is listening. It starts none."""
    with closing(Connection(places)) as connection:
        return connection.reach()


def keeper_lives(places: Places) -> bool:
    try:
        with suppress(FileNotFoundError), locks.held(places.state / KEEPER_LOCK, wait=False):
            pass
    except BlockingIOError:
        return True
    return False


class Connection:
    """While it is open, the supervisor does not exit for lack of work."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._socket: socket.socket | None = None
        self._starting: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._answered = False

    def reach(self) -> bool:
        """Connects to a supervisor that is up already."""
        if not self._socket:
            line = socket.socket(socket.AF_UNIX)
            try:
                line.connect(str(self._places.socket))
                line.settimeout(START_TIMEOUT_S)
                self._socket = line
            except OSError:
                line.close()
        return bool(self._socket)

    def is_heard(self) -> bool:
        """Whether a supervisor that has taken a knock is still at the other end."""
        while self._socket and select.select([self._socket], [], [], 0)[0]:
            self.wait(0)
        return self._answered

    def start(self) -> None:
        """Starts a supervisor if none is up, without waiting for it."""
        if self.reach() or (self._starting and self._starting.poll() is None):
            return
        log = self._places.made() / "supervisor.log"
        with open(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as output:
            self._log_start = output.tell()
            self._starting = subprocess.Popen(
                [sys.executable, "-P", "-m", "longrein.supervisor", *self._places],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env={name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
                start_new_session=True,
            )

    def knock(self, knock: Knock = Knock()) -> None:  # noqa: B008
        """Returns when a working supervisor has taken the knock."""
        deadline = time.monotonic() + START_TIMEOUT_S
        while not (self.reach() and self._exchange(knock)):
            # One that was killed is simply started again. One that gave up has said why.
            if (self._starting and (self._starting.poll() or 0) > 0) or time.monotonic() > deadline:
                self._starting = None
                raise Fault(f"The supervisor cannot start: {self._last_words()}")
            self.start()
            time.sleep(POLL_S)

    def nudge(self) -> None:
        """Says that a task was queued, and waits for no answer."""
        try:
            assert self._socket
            self._socket.sendall(NUDGE)
        except OSError:
            self.close()
            self.knock()

    def wait(self, seconds: float) -> bool:
        """Sleeps until a session ends or the time is up. False if the supervisor has gone."""
        if self._socket and select.select([self._socket], [], [], seconds)[0]:
            with suppress(OSError):
                if self._socket.recv(4096):
                    return True
            self.close()
        return bool(self._socket)

    def stop(self) -> bool:
        """Returns when the supervisor has let go of its tasks and its store. False if none was up."""
        stopped, lock = self._stop_one(), self._places.state / KEEPER_LOCK
        if not keeper_lives(self._places):
            return stopped
        # The supervisor has just crashed, and its keeper may have started the next already.
        with suppress(FileNotFoundError), lock.open() as keeper:
            lock.unlink()
            deadline = time.monotonic() + START_TIMEOUT_S
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(keeper, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                self._stop_one()
                time.sleep(POLL_S)
        self._stop_one()
        return True

    def _stop_one(self) -> bool:
        if not (self.reach() and self._exchange(Knock(stop=True))):
            return False
        with locks.held(self._places.state / "supervisor.pid"):
            self.close()
        return True

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._answered = None, False

    def _exchange(self, knock: Knock) -> bool:
        assert self._socket
        with suppress(OSError):
            self._socket.sendall(msgspec.json.encode(knock) + b"\n")
            heard = b""
            while READY not in heard and (more := self._socket.recv(4096)):
                heard += more
            if READY in heard:
                self._answered = True
                return True
        self.close()
        return False

    def _last_words(self) -> str:
        log, lines = self._places.state / "supervisor.log", []
        with suppress(OSError), log.open("rb") as file:
            file.seek(self._log_start)
            lines = file.read().decode(errors="replace").strip().splitlines()
        if not lines and (trouble := machine.short_of_disk(self._places, Config())):
            return trouble  # Which is why the log has nothing.
        return f"{lines[-1] if lines else 'it did not answer.'} (See {log}.)"
