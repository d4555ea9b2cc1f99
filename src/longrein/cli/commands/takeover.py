"""`longrein takeover`."""

import click

from longrein.cli.output import complain, json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client
lazy from longrein.client.visit import take_over


@click.command()
@task_argument
@click.option("-c", "line", metavar="CMD", help="Run this in place of a shell.")
@json_option
def command(id: str, line: str | None, as_json: bool) -> None:
    """Pause a task and open a shell in its workspace. On exit it goes on, knowing your changes."""
    client = Client()
    show_task(client, take_over(client, id, line, complain), as_json)
