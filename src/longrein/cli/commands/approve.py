"""`longrein approve`."""

import click

from longrein.cli.output import json_option, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client


@click.command()
@task_argument
@click.option("--always", is_flag=True, help="Also for the same action later in this task.")
@click.option("--budget", metavar="USD", type=float, help="How much more a task that ran out may spend.")
@json_option
def command(id: str, always: bool, budget: float | None, as_json: bool) -> None:
    """Approve what a task is waiting for."""
    client = Client()
    show_task(client, client.approve(id, always=always, budget=budget), as_json)
