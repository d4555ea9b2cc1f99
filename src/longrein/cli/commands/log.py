"""`longrein log`."""

import textwrap
import time

import click

from longrein.cli.output import json_option, say, say_json, task_argument
from longrein.cli.screens import show_line
from longrein.client import Client
from longrein.client.reading import timeline


@click.command()
@task_argument
@click.option("--full", is_flag=True, help="Include whole outputs and diffs.")
@json_option
def command(id: str, full: bool, as_json: bool) -> None:
    """Print a task's ledger."""
    client = Client()
    for link in client.store.links(client.get(id).id):
        if as_json:
            say_json(timeline.as_json(client.store, link, full=full))
            continue
        event = link.entry().event
        show_line(timeline.describe(event), f"{link.seq:>4} {time.strftime('%H:%M:%S', time.localtime(link.at))} ")
        if full and (text := timeline.content(client.store, event)):
            say(textwrap.indent(text.rstrip("\n"), "     | ", lambda _: True))
