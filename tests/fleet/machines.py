"""A fleet for tests and benchmarks: real servers, and workers that can see neither the submitter nor each other."""

import os
import signal
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from longrein.client import Client
from longrein.store.postgres import Postgres
from longrein.store.store import new_id
from longrein.supervisor.fleet.local import LocalFleet

TOOLS = Path(__file__).parent.parent.parent / ".tools/bin"


@contextmanager
def servers(*, temporal=True):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o711)
        env = {"PATH": f"{os.environ['PATH']}:{TOOLS}", "HOME": folder, "LANG": "C.UTF-8"}
        with LocalFleet(Path(folder), env) as started:
            started.start_postgres()
            if temporal:
                started.start_temporal()
            yield started
            # Their data is thrown away, so neither need save it.
            started.processes["postgres"].send_signal(signal.SIGQUIT)
            if temporal:
                started.processes["temporal"].kill()


def new_database(servers, options=""):
    name = f"test_{new_id()}"
    with closing(Postgres(servers.store)) as db:
        db.execute(f"CREATE DATABASE {name} {options}")
    return f"{servers.store.removesuffix('postgres')}{name}"


class Machines:
    """Makes `scratch` the submitter of a new fleet. Only the workers have the model's key."""

    def __init__(self, servers, scratch, config=""):
        self.servers, self.scratch, self.url = servers, scratch, new_database(servers)
        self._folder = tempfile.TemporaryDirectory(dir="/var/tmp")
        self._workers = LocalFleet(Path(self._folder.name), dict(scratch.env))
        scratch.env = {name: value for name, value in scratch.env.items() if not name.endswith("_API_KEY")}
        for home in (scratch.home, self._workers.home):
            (home / "config.toml").write_text(f'store = "{self.url}"\ntemporal = "{servers.temporal}"\n{config}')
        self.client = Client(scratch.repo, home=scratch.home)
        self._names, self._started = {}, 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for holder in list(self._names):
            self.kill(holder)
        self.client.close()
        with self._folder, self._workers:
            pass

    def start(self, count=1, *options):
        """The new workers, by the names that they hold tasks under."""
        names = [f"worker-{self._started + number}" for number in range(count)]
        self._started += count
        for name in names:
            own = str(self._workers.folder / name)
            hidden = (self._workers.folder, self.scratch.repo, self.scratch.home)
            blind = [part for folder in hidden for part in ("--tmpfs", str(folder))]
            through = ("bwrap", "--dev-bind", "/", "/", *blind, "--bind", own, own)
            self._workers.start_worker(name, *options, through=through)
        found = {self._workers.said(name, "serves the pool").split(" serves")[0].split()[-1]: name for name in names}
        self._names |= found
        return list(found)

    @property
    def folder(self):
        """It has every worker's home and log."""
        return self._workers.folder

    @property
    def alive(self):
        return list(self._names)

    def signal(self, holder, number):
        _process(holder).send_signal(number)

    def freeze(self, holder):
        self.signal(holder, signal.SIGSTOP)
        self.scratch.until(lambda: _process(holder).status() == psutil.STATUS_STOPPED)

    def kill(self, holder):
        """As if its machine had lost power."""
        process = self._workers.processes[self._names.pop(holder)]
        if process.poll() is None:
            self.signal(holder, signal.SIGKILL)
        process.wait()

    def exit_code(self, holder):
        return self._workers.processes[self._names[holder]].wait(60)

    def log(self, holder):
        return self._workers.log(self._names[holder])

    def entries(self, id, kind):
        return [entry for entry in self.client.events(id) if isinstance(entry.event, kind)]


def _process(holder):
    return psutil.Process(int(holder.rpartition(":")[2]))


def crash(servers, name):
    """Kills a server with all its processes."""
    process = servers.processes.pop(name)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for member in family:
        with suppress(psutil.NoSuchProcess):
            member.kill()
    process.wait()
    psutil.wait_procs(family, timeout=5)
