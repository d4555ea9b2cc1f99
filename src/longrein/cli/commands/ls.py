"""`longrein ls`."""

import click

from longrein.cli.output import json_option, say
from longrein.cli.screens import show_tasks
from longrein.client import Client


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Those of every project.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=200, show_default=True)
@json_option
def command(everywhere: bool, limit: int, as_json: bool) -> None:
    """List this project's tasks, newest first."""
    client = Client()
    tasks = client.tasks(everywhere=everywhere, limit=limit + 1)
    show_tasks(client, tasks[:limit], as_json, 'No tasks yet. Start one with `longrein run "GOAL"`.')
    if tasks[limit:]:
        say(f"These are the newest {limit}; --limit shows more.", err=True)
