"""`longrein init`."""

import click

from longrein.cli.output import json_option, say, say_json
from longrein.client import Client, setup


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Write down this project's checks in .longrein/config.toml, and propose a set-up command and an image."""
    path, checks, proposal = setup.init(Client())
    if as_json:
        proposed = {"setup": proposal.setup, "image": proposal.image, "build": proposal.build}
        say_json({"path": str(path), "checks": checks, "proposed": proposed})
        return
    say(f"{path} has the checks: {'; '.join(checks)}" if checks else f"Found no checks; add yours to {path}.")
    setting_up = f"the set-up command `{proposal.setup}` and " if proposal.setup else ""
    say(f"Its comments propose {setting_up}an image for container boxes.")
    say("To use a line, remove its `#`, then run `longrein roles trust`.")
