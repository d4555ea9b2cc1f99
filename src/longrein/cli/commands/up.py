"""`longrein up`."""

import click

from longrein.cli.output import Styled, field, json_option, say, say_either, say_json
from longrein.client import Client
from longrein.core.errors import Problem
lazy from longrein.supervisor import units
lazy from longrein.supervisor.process import serve


@click.command()
@click.option("--foreground", is_flag=True, help="Run it in this process.")
@click.option("--install", is_flag=True, help="Write systemd user units for it and for the guard.")
@json_option
def command(foreground: bool, install: bool, as_json: bool) -> None:
    """Start the supervisor, and keep it up until `down`. Other commands start one when they need it."""
    client = Client()
    if foreground and install:
        raise Problem("Give either --foreground or --install, not both.")
    if install:
        _install(client, as_json)
    elif foreground:
        if not serve(client.places, stay=True):
            raise Problem("A supervisor is running already; `longrein down` stops it.")
    else:
        client.up()
        say_either(as_json, {"running": True}, "The supervisor is up.")


def _install(client: Client, as_json: bool) -> None:
    written = [str(path) for path in units.install(client.places)]
    if as_json:
        say_json({"units": written, "next": units.ENABLE})
        return
    field("wrote", "\n".join(written))
    field("note", "A key from the environment does not outlast a reboot; `longrein login` keeps one.")
    field("note", "To run while you are logged out: loginctl enable-linger")
    say(Styled("next".ljust(10), dim=True), Styled(units.ENABLE, bold=True))
