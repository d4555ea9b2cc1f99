"""`longrein console`."""

import sys

import click

from longrein.cli.output import Styled, json_option, say, say_json
from longrein.client import Client
lazy from longrein.console.server import Addresses, serve


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="The default is any free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--name", "names", multiple=True, help="Another host name that it is reached by. Repeatable.")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@json_option
def command(port: int, host: str, names: tuple[str, ...], no_open: bool, as_json: bool) -> None:
    """Serve the web console and the HTTP API, until Ctrl-C."""

    def started(addresses: Addresses) -> None:
        if not addresses.on_loopback:
            say("This is plain HTTP on a network. Whoever reads the token can run tasks as you.", err=True)
        if as_json:
            say_json({"url": addresses.url})
            return
        say("The console is at ", Styled(addresses.url, bold=True), "\nCtrl-C stops it. Tasks go on without it.")
        if sys.stdout.isatty() and not no_open:
            click.launch(addresses.single_use)

    with Client() as client:
        serve(client, host, port, names, started)
