"""`longrein mcp`."""

import click

from longrein.client import Client


@click.command()
def command() -> None:
    """Serve MCP on standard input and output, so that an editor's agent can submit and inspect tasks."""
    from longrein.console.mcp import serve

    serve(Client())
