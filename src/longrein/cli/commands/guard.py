"""`longrein guard`."""

import sys

import click

from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.client import Client
from longrein.client.guard import alarms, send


@click.command()
@click.option("-q", "--quiet", is_flag=True, help="Print nothing when all is well, as cron expects.")
@click.option("--notify", is_flag=True, help="Also send each alarm to the addresses under [notify].")
@json_option
def command(quiet: bool, notify: bool, as_json: bool) -> None:
    """Check that work is flowing, and exit 1 on an alarm. It starts no supervisor."""
    client = Client()
    found = alarms(client)
    if as_json:
        say_json(found)
    elif found:
        for alarm in found:
            field(alarm.kind, Styled(alarm.message, "red"), 12)
    elif not quiet:
        say("No alarms.")
    if found and notify:
        send(client, found)
    sys.exit(1 if found else 0)
