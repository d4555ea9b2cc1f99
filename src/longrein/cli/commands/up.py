"""`longrein up`."""

import click

from longrein.cli.output import json_option, say, say_json
from longrein.client import Client
from longrein.core.errors import Problem
from longrein.supervisor.connection import Knock


@click.command()
@click.option("--foreground", is_flag=True, help="Run it in this process.")
@json_option
def command(foreground: bool, as_json: bool) -> None:
    """Start the supervisor, and keep it up until `down`. Other commands start one when they need it."""
    client = Client()
    if foreground:
        from longrein.supervisor.process import serve

        if not serve(client.places, stay=True):
            raise Problem("A supervisor is running already; `longrein down` stops it.")
        return
    client.supervisor.knock(Knock(stay=True))
    if as_json:
        say_json({"running": True})
    else:
        say("The supervisor is up.")
