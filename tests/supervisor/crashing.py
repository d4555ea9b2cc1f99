"""What the tests and benchmarks of recovery share: supervisors to kill, and tasks that are queued without one."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil

from longrein.client import Client
from longrein.settings import extensions
from longrein.store.store import new_id
from longrein.supervisor.connection import is_up

TOP = Path(__file__).parent.parent.parent
POSTER = "extends: builder\nverbs: [edit, write, shell, finish, post, crash]\nunattended: [post]\n"


def contract_for(scratch, goal="Fix add", **options):
    launchers = patch.object(extensions, "VERBS", (*extensions.VERBS, "post", "crash"))
    with launchers, patch.dict(os.environ, scratch.env, clear=True), Client(scratch.repo, home=scratch.home) as client:
        return client.preview(goal, **options)


def queue(client, contract, **options):
    """Unlike a submission, this starts no supervisor."""
    return client.store.create(new_id(), contract, **options)


def effects(scratch):
    return (scratch.home / "effects").read_text().splitlines()


@contextmanager
def launched(scratch, **env):
    """A supervisor in the foreground, with the launcher's verbs."""
    (scratch.home / "effects").touch()
    env = {**scratch.env, "EFFECTS": str(scratch.home / "effects"), **{name: str(v) for name, v in env.items()}}
    argv = [sys.executable, "-m", "tests.supervisor.launcher", "up", "--foreground"]
    with subprocess.Popen(argv, cwd=TOP, env=env) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_until(scratch, condition, **env):
    """Restarts the supervisor as often as it dies, until the condition holds. Returns how often that was."""
    for deaths in range(100):
        with launched(scratch, **env) as process:
            scratch.until(lambda: process.poll() is not None or condition())
            if process.poll() is None:
                return deaths
    raise AssertionError("The supervisor never stopped dying.")


def supervisor_pid(scratch):
    return int(scratch.until(lambda: (scratch.home / "state/supervisor.pid").read_text()))


def kill_supervisor(scratch):
    os.kill(pid := supervisor_pid(scratch), signal.SIGKILL)
    return pid


def wait_until_up(scratch, client):
    scratch.until(lambda: is_up(client.places))


def processes_naming(text, among=None, program=""):
    """The live processes with this in their command line. Any of them may end while it is looked at."""
    found = []
    for process in psutil.process_iter() if among is None else among:
        with suppress(psutil.Error):
            if any(text in word for word in process.cmdline()) and program in process.name():
                found.append(process)
    return found


def descendants(pid):
    return psutil.Process(pid).children(recursive=True)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Gate:
    """A turn of a script that keeps the model from answering until it is opened."""

    def __init__(self, turn):
        self.turn, self.arrived, self._open = turn, 0, threading.Event()

    def __call__(self, request):
        self.arrived += 1
        self._open.wait(60)
        return self.turn

    def open(self):
        self._open.set()
