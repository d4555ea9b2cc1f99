"""`longrein show`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@json_option
def command(id: str, as_json: bool) -> None:
    """Report on one task."""
    client = Client()
    show_task(client, client.get(id), as_json)
