"""`longrein report`."""

import click

from longrein.cli.output import json_option, say, say_json, task_argument
from longrein.client import Client
from longrein.client.reading import cited


@click.command()
@task_argument
@json_option
def command(id: str, as_json: bool) -> None:
    """Print a task's answer and its checked citations, as Markdown."""
    text = cited.markdown(Client(), id)
    if as_json:
        say_json({"markdown": text})
    else:
        say(text, end="")
