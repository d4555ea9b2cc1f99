"""Runs each schedule's command when it is due. Times that were missed add up to one run."""

import asyncio
import logging
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec

from longrein.core.schedule import Schedule
from longrein.core.text import one_line
from longrein.settings.places import Places
from longrein.store import Store
from longrein.supervisor.connection import Key

log = logging.getLogger(__name__)

# The command only submits. If its supervisor dies meanwhile, the claim lapses and the next one runs it again.
COMMAND_TIMEOUT_S, CLAIM_S = 240, 300


class Schedules:
    def __init__(self, places: Places, store: Store) -> None:
        self._places, self._db = places, store.db
        self._keys: dict[str, dict[str, str]] = {}
        self._jobs: set[asyncio.Task[None]] = set()

    def remember(self, keys: Iterable[Key]) -> None:
        """A schedule's keys are addressed by their variables, and stay in memory."""
        for key in keys:
            if key.root.startswith("schedule/"):
                self._keys.setdefault(key.root, {})[key.address] = key.value

    def next_due(self) -> float | None:
        due: float | None = self._db.run("next_schedule")[0][0]
        # A command's end moves its schedule's time forward from the claim's, and nothing else wakes the loop for it.
        return due and (min(due, self._db.now() + 1) if self._jobs else due)

    def start_due(self, can_run: Callable[[Schedule], bool] = lambda _: True) -> None:
        now = self._db.now()
        if not (due := self.next_due()) or due > now:
            return
        for (record,) in self._db.run("due_schedules", now=now):
            if not can_run(msgspec.json.decode(record, type=Schedule)):
                continue
            with self._db.transaction():
                if not self._db.run("claim_schedule", record=record, now=now, until=now + CLAIM_S):
                    continue
            self._jobs.add(job := asyncio.create_task(self._fire(record)))
            job.add_done_callback(self._jobs.discard)

    async def _fire(self, record: str) -> None:
        schedule = msgspec.json.decode(record, type=Schedule)
        try:
            result = await self._run(schedule)
        except OSError as error:  # A timeout is one too.
            result = f"failed: {str(error) or 'it did not end in time'}"
        log.info("%s: %s", schedule.id, result)
        now, which = self._db.now(), {"project": schedule.project, "name": schedule.name, "record": record}
        with self._db.transaction():
            self._db.run("schedule_fired", **which, now=now, next_at=schedule.after(now), result=result)

    async def _run(self, schedule: Schedule) -> str:
        began, is_intake = self._db.now(), schedule.command == ("intake",)
        options = ("--detach", "--json", *(() if is_intake else ("--key", schedule.key)))
        home = (
            {"LONGREIN_HOME": str(self._places.config)} if self._places.state == self._places.config / "state" else {}
        )
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "longrein", *schedule.command, *options, *schedule.arguments),
            cwd=schedule.folder,
            env={**os.environ, **home, **schedule.env, **self._keys.get(schedule.id, {})},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            output, errors = await asyncio.wait_for(process.communicate(), COMMAND_TIMEOUT_S)
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        if process.returncode:
            return f"failed: {one_line(errors.decode(errors='replace').removeprefix('longrein: ')[-400:], 400)}"
        said = msgspec.json.decode(output)
        if is_intake:
            return ", ".join(f"{one['what']} #{one['issue']}" for one in said) or "nothing new"
        return (
            f"started {said['id']}" if said["created"] >= began else f"skipped: {said['id']} is still {said['state']}"
        )
