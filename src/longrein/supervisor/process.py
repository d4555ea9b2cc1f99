"""The processes that run tasks: a supervisor, alone on its store and behind its socket, or a worker of a fleet."""

import asyncio
import logging
import os
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import uvloop

from longrein.core import garbage
from longrein.core.config import Config
from longrein.core.errors import Problem
from longrein.environment import locks, workspace
from longrein.settings.fleet import fleet_config
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor.connection import NO_SUPERVISOR
lazy from longrein.supervisor.fleet.worker import Worker

# Loaded only under the lock: of several that start together, the rest leave at once.
lazy from longrein.supervisor.supervisor import Supervisor

# Threads only wait for git and the disk, so there can be many more than cores.
THREADS = 32
MAX_OPEN_FILES = 65_536
# A keeper brings the keys of every queued task in one knock.
MAX_KNOCK_BYTES = 2**28


def serve(places: Places, *, stay: bool) -> bool:
    """False if another supervisor already serves this store. One that does not `stay` has a keeper."""
    if fleet_config(places).temporal:
        raise Problem(NO_SUPERVISOR)
    pid_file = places.made() / "supervisor.pid"
    pid_file.touch(mode=0o600)
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.held(pid_file, wait=False))
        except BlockingIOError:
            return False
        pid_file.write_text(f"{os.getpid()}\n")
        stack.callback(pid_file.write_text, "")
        # Closing folds the write-ahead log into the store, and gives its room back.
        uvloop.run(_serve(places, stay)).db.close()
    return True


def work(places: Places, pool: str, slots: int) -> None:
    config = fleet_config(places)
    if not config.temporal:
        raise Problem(f"A worker needs `store` and `temporal` in {places.config / 'config.toml'}.")
    uvloop.run(_work(places, config, pool, slots))


def _prepare() -> asyncio.AbstractEventLoop:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
    loop = asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(THREADS))
    return loop


async def _work(places: Places, config: Config, pool: str, slots: int) -> None:
    _prepare().run_in_executor(None, workspace.sweep, places.made("boxes"))
    with garbage.loading():
        worker = Worker(places, config, pool, slots)
    await worker.serve()


async def _serve(places: Places, stay: bool) -> Store:
    loop = _prepare()
    with garbage.loading():
        supervisor = Supervisor(places, stay=stay)
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, supervisor.stop)
    places.socket.unlink(missing_ok=True)
    server = await asyncio.start_unix_server(supervisor.door.visit, places.socket, backlog=1024, limit=MAX_KNOCK_BYTES)
    places.socket.chmod(0o600)
    loop.run_in_executor(None, workspace.sweep, places.made("boxes"))
    try:
        await supervisor.serve()
        return supervisor.store
    finally:
        server.close()
        places.socket.unlink(missing_ok=True)
