"""`longrein steer`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@click.argument("text")
@json_option
def command(id: str, text: str, as_json: bool) -> None:
    """Add an instruction to a task that is under way."""
    client = Client()
    show_task(client, client.steer(id, text), as_json)
