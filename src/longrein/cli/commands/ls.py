"""`longrein ls`."""

import click

from longrein.cli.output import json_option, say, say_json
from longrein.cli.pools import show_pools
from longrein.cli.screens import show_tasks
from longrein.client import Client
from longrein.client.pools import survey
from longrein.core.errors import Problem


@click.command()
@click.option("--all", "everywhere", is_flag=True, help="Those of every project.")
@click.option("-n", "--limit", type=click.IntRange(1, 10**9), default=200, show_default=True)
@click.option("--pools", is_flag=True, help="Only a fleet's pools and workers.")
@json_option
def command(everywhere: bool, limit: int, pools: bool, as_json: bool) -> None:
    """List this project's tasks, newest first."""
    client = Client()
    if pools:
        if not (fleet := survey(client)):
            raise Problem("There are no pools: config.toml does not set `temporal`.")
        say_json(fleet) if as_json else show_pools(fleet)
        return
    tasks = client.tasks(everywhere=everywhere, limit=limit + 1)
    show_tasks(client, tasks[:limit], as_json, 'No tasks yet. Start one with `longrein run "GOAL"`.')
    if tasks[limit:]:
        say(f"These are the newest {limit}; --limit shows more.", err=True)
    if not as_json and (fleet := survey(client)):
        say()
        show_pools(fleet)
