"""`longrein shell`."""

import sys

import click

from longrein.cli.output import complain
from longrein.client import Client
from longrein.settings.roles import DEFAULT_ROLE
lazy from longrein.client.visit import visit


@click.command()
@click.argument("id", required=False)
@click.option("--role", default=DEFAULT_ROLE, show_default=True)
@click.option("-c", "line", metavar="CMD", help="Run this and exit.")
def command(id: str | None, role: str, line: str | None) -> None:
    """Open a shell in the box that a task would get; with an ID, on that task's work. Nothing is kept."""
    client = Client()
    task = client.get(id) if id else None
    contract = client.store.contract(task) if task else client.preview("Look around", role=role)
    sys.exit(visit(client, contract, task, line, complain)[0])
