"""Adds, lists and removes schedules."""

import os
import re
from typing import NamedTuple

import msgspec

from longrein.client.client import Client
from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.schedule import Schedule
from longrein.settings import models
from longrein.supervisor.connection import Key, Knock


class Standing(NamedTuple):
    schedule: Schedule
    next_at: float
    last_at: float | None
    last_result: str | None


def add(
    client: Client, name: str, cron: str, command: tuple[str, ...], arguments: tuple[str, ...], timezone: str | None
) -> Standing:
    """Replaces the project's schedule of that name, if it has one."""
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise Problem(f"A schedule's name is one word, such as `nightly`, and not `{name}`.")
    providers = [models.provider(client.config, one) for one in {*models.PRESETS, *client.config.providers}]
    plain = ("PATH", "LONGREIN_MODEL", *(provider.url_env for provider in providers))
    env = {variable: os.environ.get(variable, "") for variable in plain if variable}
    project, db = str(client.location.root), client.store.db
    schedule = Schedule(project, name, cron.strip(), str(client.folder.resolve()), command, arguments, env, timezone)
    next_at = schedule.after(db.now())
    keys = (Key(schedule.id, one.key_env, os.environ.get(one.key_env, "")) for one in providers if one.key_env)
    client.supervisor.knock(Knock(tuple(keys)))
    with db.transaction():
        db.run(
            "save_schedule", project=project, name=name, record=msgspec.json.encode(schedule).decode(), next_at=next_at
        )
    client.supervisor.knock()
    return Standing(schedule, next_at, None, None)


def listed(client: Client, *, everywhere: bool = False) -> list[Standing]:
    rows = client.store.db.run("schedules")
    found = [Standing(msgspec.json.decode(record, type=Schedule), *rest) for record, *rest in rows]
    return [one for one in found if everywhere or one.schedule.project == str(client.location.root)]


def remove(client: Client, name: str, project: str | None = None) -> None:
    """A task that it has started goes on."""
    with client.store.db.transaction():
        removed = client.store.db.run("remove_schedule", project=project or str(client.location.root), name=name)
    if not removed:
        names = [one.schedule.name for one in listed(client)]
        raise Problem(
            f"This project has no schedule `{name}` (`longrein schedule --all` lists them){nearest(name, names)}"
        )
    if client.supervisor.reach():
        client.supervisor.knock()
