"""`longrein guard`."""

import sys

import click

from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.client import Client
from longrein.client.guard import alarms


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print nothing when all is well, as cron expects.")
@json_option
def command(quiet: bool, as_json: bool) -> None:
    """Check that work is flowing, and exit 1 on an alarm. It starts no supervisor."""
    found = alarms(Client())
    if as_json:
        say_json(found)
    elif found:
        for alarm in found:
            field(alarm.kind, Styled(alarm.message, "red"), 12)
    elif not quiet:
        say("No alarms.")
    sys.exit(1 if found else 0)
