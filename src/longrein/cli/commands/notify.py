"""`longrein notify`."""

import sys

import click

from longrein.cli.output import Styled, json_option, say_json, table
from longrein.client import Client
lazy from longrein.client.notifications import try_addresses


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Send a test notification to each address in your config."""
    tried = try_addresses(Client())
    if as_json:
        say_json([one._asdict() for one in tried])
    else:
        table((one.address, Styled(one.problem or "sent", "red" if one.problem else "green")) for one in tried)
    sys.exit(any(one.problem for one in tried))
