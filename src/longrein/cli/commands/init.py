"""`longrein init`."""

import click

from longrein.cli.output import json_option, say, say_json
from longrein.client import Client, setup


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Write down this project's checks in .longrein/config.toml."""
    path, checks = setup.init(Client())
    if as_json:
        say_json({"path": str(path), "checks": checks})
    else:
        say(f"{path} has the checks: {'; '.join(checks)}" if checks else f"Found no checks; add yours to {path}.")
