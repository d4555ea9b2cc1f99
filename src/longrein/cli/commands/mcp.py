"""`longrein mcp`."""

import click

from longrein.client import Client
lazy from longrein.console.mcp import serve


@click.command()
def command() -> None:
    """Serve MCP on standard input and output, so that an editor's agent can submit and inspect tasks."""
    serve(Client())
