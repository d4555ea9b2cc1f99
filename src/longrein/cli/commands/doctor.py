"""`longrein doctor`."""

import sys

import click

from longrein.cli.output import Styled, field, json_option, say_json
from longrein.client import Client
lazy from longrein.client.doctor import examine


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Try everything that a task needs, and name the fix for what fails."""
    findings = list(examine(Client()))
    if as_json:
        say_json(findings)
    for found in () if as_json else findings:
        field(f"{'ok' if found.ok else 'FIX':4}{found.name}", Styled(found.detail, None if found.ok else "red"), 14)
    sys.exit(0 if all(found.ok for found in findings) else 1)
