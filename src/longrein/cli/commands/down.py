"""`longrein down`."""

import click

from longrein.cli.output import json_option, say_either
from longrein.client import Client


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Stop the supervisor. Unfinished tasks go on when the next one starts."""
    stopped = Client().supervisor.stop()
    say_either(as_json, {"running": False}, "The supervisor has stopped." if stopped else "No supervisor was running.")
