"""`longrein answer`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@click.argument("text")
@json_option
def command(id: str, text: str, as_json: bool) -> None:
    """Answer a task's question, or pick one of its choices."""
    client = Client()
    show_task(client, client.answer(id, text), as_json)
