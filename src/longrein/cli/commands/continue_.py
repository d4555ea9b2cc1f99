"""`longrein continue`."""

import click

from longrein.cli.following import hand_over
from longrein.cli.output import detach_option, json_option, task_argument
from longrein.client import Client
lazy from longrein.client.again import continue_


@click.command("continue")
@task_argument
@click.argument("text")
@detach_option
@json_option
def command(id: str, text: str, detach: bool, as_json: bool) -> None:
    """Ask for more: a new task on an ended one's work and memory, delivered to the same branch."""
    client = Client()
    hand_over(client, continue_(client, id, text), detach, as_json)
