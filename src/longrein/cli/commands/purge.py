"""`longrein purge`."""

import sys

import click

from longrein.cli.output import json_option, say_either, task_argument
from longrein.client import Client
from longrein.core.text import counted
lazy from longrein.client.cleaning import purge


@click.command()
@task_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask, even on a terminal.")
@json_option
def command(id: str, yes: bool, as_json: bool) -> None:
    """Erase an ended task's content and undelivered work for good. Its outcome and cost stay."""
    client = Client()
    task = client.get(id)
    if sys.stdin.isatty() and not yes:
        click.confirm(f"Erase task {task.id} and all beneath it? This cannot be undone.", abort=True, err=True)
    purged = purge(client, task.id)
    say_either(
        as_json,
        client.report(purged[0]),
        f"Erased {counted(len(purged), 'task')}.",
        f" The branch {task.branch} stays." if task.branch else "",
    )
