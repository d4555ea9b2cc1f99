"""`longrein revoke`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@click.argument("grant", required=False)
@json_option
def command(id: str, grant: str | None, as_json: bool) -> None:
    """Take a grant from a task and all beneath it, or with no GRANT every one.

    GRANT is host:NAME[:PORT], secret:NAME, write:GLOB or source:FOLDER. Open connections are closed.
    """
    client = Client()
    show_task(client, client.revoke(id, grant), as_json)
