"""The real command line, with one more verb, `post`, which acts outside the box, and with ways to be killed.

    python -m tests.supervisor.launcher up --foreground

`post` appends a line to the file EFFECTS. RECOVERY says how it recovers: `look_up`, `idempotent`, or not at all.
With KILL_AT=N the process gets SIGKILL at its Nth commit point; each commit has one before it and one after it.
"""

import asyncio
import itertools
import os
import signal
from pathlib import Path
from types import SimpleNamespace

from longrein.cli import main
from longrein.session.verb import Result, verb
from longrein.store.sqlite import Sqlite
from longrein.supervisor import wiring


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def posted():
    return Path(os.environ["EFFECTS"]).read_text().splitlines()


async def look_up(use, **_):
    return Result("Posted earlier.") if use.key in posted() else None


RECOVERY = os.environ.get("RECOVERY")


@verb("external", idempotent=RECOVERY == "idempotent", look_up=look_up if RECOVERY == "look_up" else None)
async def post(use, seconds: float = 0, crash_once: bool = False):
    """Posts a line."""
    first = use.key not in posted()
    if first or RECOVERY != "idempotent":
        with open(os.environ["EFFECTS"], "a") as effects:
            effects.write(f"{use.key}\n")
    if crash_once and first:
        die()
    await asyncio.sleep(seconds)
    return Result("Posted.")


@verb("read")
async def crash(use):
    """Kills the supervisor."""
    await use.session.durable()
    die()


def kill_at(point):
    points, commit = itertools.count(1), Sqlite.commit

    def commit_between_points(db):
        for action in (None, commit):
            if action:
                action(db)
            if next(points) == point:
                die()

    Sqlite.commit = commit_between_points


if __name__ == "__main__":
    wiring.verb_modules().append(SimpleNamespace(post=post, crash=crash))
    kill_at(int(os.environ.get("KILL_AT", 0)))
    main()
