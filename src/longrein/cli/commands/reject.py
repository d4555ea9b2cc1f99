"""`longrein reject`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@click.argument("reason", default="")
@json_option
def command(id: str, reason: str, as_json: bool) -> None:
    """Refuse what a task is waiting for. The model sees the REASON."""
    client = Client()
    show_task(client, client.reject(id, reason), as_json)
