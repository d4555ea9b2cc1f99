"""`longrein diff`."""

import sys

import click

from longrein.cli.output import json_option, say_json, task_argument
from longrein.cli.screens import show_diff
from longrein.client import Client
from longrein.core.errors import Problem


@click.command()
@task_argument
@click.option("--raw", is_flag=True, help="The exact bytes, binary files included, for `git apply`.")
@json_option
def command(id: str, raw: bool, as_json: bool) -> None:
    """Print a task's changes, delivered or not."""
    client = Client()
    if raw and sys.stdout.isatty():
        raise Problem("--raw can hold control characters; send it to a file or a pipe.")
    patch = client.diff(id, binary=raw)
    if as_json:
        say_json({"id": client.get(id).id, "diff": patch.decode(errors="backslashreplace")})
    elif raw:
        click.echo(patch, nl=False)
    else:
        show_diff(patch)
