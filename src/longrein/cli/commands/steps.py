"""`longrein steps`."""

from pathlib import Path
from typing import Any

import click
import msgspec
lazy import yaml

from longrein.cli.following import follow
from longrein.cli.output import detach_option, json_option, say, say_json, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client, steps


@click.group()
def command() -> None:
    """Save the steps of a browser task, and run them again with no model."""


@command.command()
@task_argument
@json_option
def show(id: str, as_json: bool) -> None:
    """Print the steps of a completed task, as a file for `steps run`."""
    saved = msgspec.to_builtins(steps.of_task(Client(), id))
    if as_json:
        say_json(saved)
    else:
        say(yaml.safe_dump(saved, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120), end="")


@command.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--role", default="browser", help="A role whose runner is `browser`.")
@click.option(
    "--allow-host", "allow_hosts", metavar="HOST", multiple=True, help="A site that it may reach. Repeatable."
)
@click.option("--key", help="Return the unfinished task with this key, if there is one.")
@detach_option
@json_option
def run(file: Path, detach: bool, as_json: bool, **options: Any) -> None:
    """Run a file of steps."""
    client = Client()
    task = steps.submit(client, file, **options)
    if not detach:
        follow(client, task, as_json)
    show_task(client, task, as_json)
