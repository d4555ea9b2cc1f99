"""`longrein apply`."""

import click

from longrein.cli.output import json_option, say, say_json, task_argument
from longrein.client import Client
from longrein.core.text import some


@click.command()
@task_argument
@json_option
def command(id: str, as_json: bool) -> None:
    """Merge a task's work into your checkout. On a conflict, nothing is changed."""
    client = Client()
    task, applied = client.get(id), client.apply(id)
    if as_json:
        say_json({"id": task.id, "verified": task.verified, **applied._asdict()})
        return
    if not applied.files:
        say("Your folder already has this work.")
    elif applied.merged:
        say(f"Merged {task.branch}: {some(applied.files)}.")
    else:
        say(f"Changed {some(applied.files)} in your folder, and committed nothing.")
    if applied.spared:
        say(f"Your uncommitted work in {some(applied.spared)} stays, though the agent had stashed or reset it.")
    if not task.verified:
        say("This work was not verified.")
