"""`longrein wait`."""

import click

from longrein.cli.following import follow
from longrein.cli.output import json_option, task_argument
from longrein.client import Client


@click.command()
@task_argument
@json_option
def command(id: str, as_json: bool) -> None:
    """Follow a task until it ends or needs you."""
    client = Client()
    task = client.get(id)
    follow(client, task, as_json, after=task.seq)
