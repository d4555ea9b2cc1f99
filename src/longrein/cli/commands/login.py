"""`longrein login`."""

import sys

import click

from longrein.cli.output import json_option, say_either
from longrein.client import Client, setup


@click.command()
@click.argument("provider", default="anthropic")
@json_option
def command(provider: str, as_json: bool) -> None:
    """Keep a provider's key, for reboots and schedules. It is asked for, or read from standard input."""
    key = click.prompt(f"Key for {provider}", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    where = setup.login(Client(), provider, key)
    say_either(as_json, {"provider": provider, "where": where}, f"The key for {provider} is in {where}.")
