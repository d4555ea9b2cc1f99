"""`longrein report`."""

import click

from longrein.cli.output import json_option, say, say_json, task_argument
from longrein.client import Client, reports


@click.command()
@task_argument
@json_option
def command(id: str, as_json: bool) -> None:
    """Print a task's answer and its checked citations, as Markdown."""
    text = reports.markdown(Client(), id)
    if as_json:
        say_json({"markdown": text})
    else:
        say(text, end="")
