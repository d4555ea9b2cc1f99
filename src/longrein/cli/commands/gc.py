"""`longrein gc`."""

import click

from longrein.cli.output import json_option, say_either
from longrein.client import Client
lazy from longrein.client.cleaning import gc


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Remove the caches that nothing is using. Work and evidence always stay."""
    freed = gc(Client())
    say_either(as_json, {"freed_bytes": freed}, f"Freed {freed / 2**20:,.1f} MB.")
