"""`longrein retry`."""

import click

from longrein.cli.following import hand_over
from longrein.cli.output import detach_option, json_option, task_argument
from longrein.client import Client
lazy from longrein.client.again import retry


@click.command()
@task_argument
@click.option("--from", "from_call", metavar="CALL", help="Keep the files as this call, such as c3, left them.")
@detach_option
@json_option
def command(id: str, from_call: str | None, detach: bool, as_json: bool) -> None:
    """Try an ended task again, as a new task with the same contract."""
    client = Client()
    hand_over(client, retry(client, id, from_call), detach, as_json)
