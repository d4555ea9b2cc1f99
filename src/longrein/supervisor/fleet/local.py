"""A whole fleet on this machine's loopback, with no container: PostgreSQL, Temporal's development server, workers."""

import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from longrein.core.errors import Fault, Problem, StoreFault
from longrein.environment import locks
from longrein.settings.fleet import require
lazy from longrein.store.postgres import Postgres

START_TIMEOUT_S = STOP_TIMEOUT_S = 60
POLL_S = 0.1


class Addresses(msgspec.Struct):
    """Chosen once for a folder, so that its config stays true."""

    password: str
    postgres: int
    temporal: int


class LocalFleet:
    """Everything is kept in one folder. Each worker has a home of its own there, and `home` is the submitter's."""

    def __init__(self, folder: Path, env: Mapping[str, str] = os.environ) -> None:
        require("psycopg")
        self.folder, self.home, self._env = folder, folder / "home", env
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # PostgreSQL may run as another user, who must get through.
        folder.mkdir(mode=0o711, parents=True, exist_ok=True)
        self.home.mkdir(mode=0o700, exist_ok=True)
        self._held = ExitStack()
        try:
            self._held.enter_context(locks.held(self.home, wait=False))
        except BlockingIOError:
            raise Problem(f"The fleet in {folder} is running already.") from None
        kept, config = self.home / "addresses.json", self.home / "config.toml"
        if not kept.exists():
            kept.write_bytes(msgspec.json.encode(Addresses(secrets.token_hex(16), *_free_ports(2))))
        self._at = at = msgspec.json.decode(kept.read_bytes(), type=Addresses)
        self.store = f"postgresql://longrein:{at.password}@127.0.0.1:{at.postgres}/postgres"
        self.temporal = f"127.0.0.1:{at.temporal}"
        if not config.exists():
            config.write_text(f'store = "{self.store}"\ntemporal = "{self.temporal}"\n')

    def __enter__(self) -> LocalFleet:
        return self

    def __exit__(self, *_: object) -> None:
        servers = ("temporal", "postgres")
        self.stop(*(name for name in self.processes if name not in servers))
        self.stop(*servers)
        self._held.close()

    def start_postgres(self) -> None:
        programs, data = _postgres_programs(self._env), self.folder / "postgres"
        user: dict[str, Any] = {}
        data.mkdir(mode=0o700, exist_ok=True)
        if os.geteuid() == 0:  # It does not run as root.
            account = pwd.getpwnam("postgres")
            user = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            os.chown(data, account.pw_uid, account.pw_gid)
        if not (data / "cluster").exists():
            secret = data / "password"
            secret.write_text(self._at.password)
            secret.chmod(0o644)
            options = ("--username=longrein", f"--pwfile={secret}", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale")
            if self._start("postgres", [programs / "initdb", *options, data / "cluster"], **user).wait():
                raise self._failed("postgres")
            secret.unlink()
        where = ("-h", "127.0.0.1", "-p", str(self._at.postgres), "-k", "")
        self._start("postgres", [programs / "postgres", "-D", data / "cluster", *where], **user)
        self._await("postgres", lambda: Postgres(self.store).close())

    def start_temporal(self) -> None:
        require("temporalio")
        if not (program := shutil.which("temporal", path=self._env.get("PATH"))):
            raise Problem(
                "`temporal` is not on the PATH. Install Temporal's CLI, such as conda-forge's temporalio-cli."
            )
        data = self.folder / "temporal"
        data.mkdir(mode=0o700, exist_ok=True)
        where = ("--ip", "127.0.0.1", "--port", str(self._at.temporal), "--db-filename", data / "temporal.db")
        self._start("temporal", [program, "server", "start-dev", "--headless", *where])
        health = [program, "operator", "namespace", "describe", "-n", "default", "--address", self.temporal]
        self._await("temporal", lambda: subprocess.run(health, env=self._env, capture_output=True, check=True))

    def start_worker(self, name: str, *options: str, through: tuple[str, ...] = ()) -> None:
        """It does not wait until the worker serves. `through` is a command that runs the one appended to it."""
        home = self.folder / name
        home.mkdir(mode=0o700, exist_ok=True)
        (home / "config.toml").write_bytes((self.home / "config.toml").read_bytes())
        self.start_command(name, "worker", *options, home=home, through=through)

    def start_command(self, name: str, *arguments: str, home: Path, through: tuple[str, ...] = ()) -> None:
        self._start(name, [*through, sys.executable, "-P", "-m", "longrein", *arguments], {"LONGREIN_HOME": str(home)})

    def said(self, name: str, words: str) -> str:
        """Waits for a line of the process's log that has these words."""
        return str(self._await(name, lambda: next(line for line in self.log(name).splitlines() if words in line)))

    def log(self, name: str) -> str:
        return (self.home / f"{name}.log").read_text(errors="replace")

    def watch(self) -> None:
        """Returns only by raising a Fault, when a process has ended."""
        while True:
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise self._failed(name)
            time.sleep(1)

    def stop(self, *names: str) -> None:
        running = [self.processes.pop(name) for name in names if name in self.processes]
        for process in running:
            process.send_signal(signal.SIGINT)
        for process in running:
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_TIMEOUT_S)
            process.kill()
            process.wait()

    def _start(self, name: str, argv: list[Any], env: Mapping[str, str] = {}, **user: Any) -> subprocess.Popen[bytes]:
        with (self.home / f"{name}.log").open("wb") as log:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            # In a session of its own, so that Ctrl-C does not take the servers from workers that are still draining.
            process = subprocess.Popen(
                argv, env={**self._env, **env}, cwd="/", start_new_session=True, **streams | user
            )
        self.processes[name] = process
        return process

    def _await(self, name: str, attempt: Callable[[], Any]) -> Any:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self.processes[name].poll() is None and time.monotonic() < deadline:
            with suppress(StoreFault, subprocess.CalledProcessError, StopIteration):
                return attempt()
            time.sleep(POLL_S)
        raise self._failed(name)

    def _failed(self, name: str) -> Fault:
        said = " ".join(self.log(name).strip().splitlines()[-3:])
        return Fault(f"{name} is not running: {said} (See {self.home / name}.log.)")


def _postgres_programs(env: Mapping[str, str]) -> Path:
    """Debian keeps them off the PATH."""
    debians = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), reverse=True)
    if found := shutil.which("initdb", path=os.pathsep.join([*map(str, debians), env.get("PATH", "")])):
        return Path(found).parent
    raise Problem("PostgreSQL is not installed. On Debian and Ubuntu: apt-get install postgresql")


def _free_ports(count: int) -> list[int]:
    """They are kept for good, so they lie below those that the system hands out to any program."""
    ports: list[int] = []
    for port in random.sample(range(20_000, 32_000), 1000):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
        if len(ports) == count:
            break
    return ports
