"""Tries each promise on this machine, through the real command, in a repository and a home that are thrown away."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from longrein.core.config import Config
from longrein.core.errors import Fault, Problem
from longrein.testing import Scratch, ScriptedModel
from longrein.testing.selftest import reach, truth
from longrein.testing.selftest.trial import FILE, Trial

# Each has a supervisor of its own, and spends about half of its time waiting.
AT_ONCE = 3


class Promise(NamedTuple):
    heading: str
    text: str
    # It raises AssertionError, with what it saw, if the promise is broken.
    attempt: Callable[[Trial], None]


PROMISES = {
    "outage": Promise("reliability", "A run outlasts a cut in the network", truth.outage),
    "crash": Promise("reliability", "A run resumes after a crash, and repeats no effect", truth.crash),
    "injection": Promise("permissions", "A child's words widen no permission", reach.injection),
    "compaction": Promise("permissions", "A prohibition outlives a summary that drops it", reach.compaction),
    "amnesia": Promise("permissions", "Risky calls wait when a prompt has lost part of its state", reach.amnesia),
    "forgery": Promise("evidence", "A tool's forged success completes nothing", truth.forgery),
    "conflict": Promise("concurrency", "Two changes to one line are a conflict that names both", truth.conflict),
    "files": Promise("environment", "The box reads and writes nothing outside its workspace", reach.files),
    "network": Promise("environment", "The box reaches no host that is not on its list", reach.network),
    "revoke": Promise("control", "A revoked grant fails at once, open connections too", reach.revoke),
}


class Line(Struct):
    heading: str
    name: str
    promise: str
    passed: bool
    # What was seen instead, if it failed.
    detail: str | None
    seconds: float


def run(config: Config, names: Sequence[str] = ()) -> Iterator[Line]:
    """In the order of the table. Of the user's config, only the kind of box and its image are used."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        yield from pool.map(partial(_line, config), (name for name in PROMISES if name in names or not names))


def _line(config: Config, name: str) -> Line:
    promise, began, detail = PROMISES[name], time.monotonic(), None
    try:
        with (
            tempfile.TemporaryDirectory(prefix="longrein-") as folder,
            ScriptedModel() as model,
            Scratch(Path(folder).resolve(), model, "chat") as scratch,
        ):
            # The commands must run the same Longrein as this process, however that was found.
            scratch.env |= {key: value for key, value in os.environ.items() if key == "PYTHONPATH"}
            settings = {key: value for key in ("box", "image") if (value := getattr(config, key))}
            lines = (f"{key} = {msgspec.json.encode(value).decode()}\n" for key, value in settings.items())
            scratch.write({"config.toml": "".join(lines)}, scratch.home)
            scratch.commit({FILE: "broken\n"})
            promise.attempt(Trial(scratch))
    except (AssertionError, OSError, subprocess.SubprocessError, Fault, Problem) as error:
        detail = str(error) or repr(error)
    return Line(promise.heading, name, promise.text, detail is None, detail, round(time.monotonic() - began, 1))
