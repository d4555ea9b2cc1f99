"""`longrein intake`."""

import sys
from typing import Any

import click

from longrein.cli.output import json_option, say, say_json, table
from longrein.client import Client
from longrein.client.intake import DEFAULT_LIMIT, Intake
from longrein.core.lifecycle import EXIT_NEEDS_A_PERSON


@click.command()
@click.option("--label", required=True, help="Each open issue with this label becomes a task, once.")
@click.option("--role", metavar="ROLE", help="Who does the work, in place of a workflow.")
@click.option("--workflow", metavar="FILE|NAME", help="The default is fix.")
@click.option("--model", metavar="PROVIDER/MODEL")
@click.option("--check", "checks", metavar="CMD", multiple=True, help="Must pass on each result. Repeatable.")
@click.option("--deliver", type=click.Choice(["branch", "push", "pull_request"]), default="pull_request")
@click.option("--remote", default="origin")
@click.option("--base", metavar="REF", default="HEAD", help="The commit that tasks start from.")
@click.option("--budget", metavar="USD", type=float, help="For each task.")
@click.option("--limit", type=click.IntRange(0), default=DEFAULT_LIMIT, help="Unfinished tasks at most.")
@click.option("-d", "--detach", is_flag=True, help="Return at once. The next intake posts the outcomes.")
@json_option
def command(remote: str, detach: bool, as_json: bool, **options: Any) -> None:
    """Start a task for each labelled GitHub issue, and post each outcome back."""
    if not (options["role"] or options["workflow"]):
        options["workflow"] = "fix"
    client = Client()
    intake = Intake(client, remote)
    done = intake.report() + intake.start(**options)
    for _, task in () if detach else intake.unreported():
        client.wait(task.id)
        done += intake.report()
    done = list(dict.fromkeys(done))
    if as_json:
        say_json([one._asdict() for one in done])
    elif done:
        table((f"#{one.issue}", one.task, one.what, one.why) for one in done)
    else:
        say("There is nothing new.")
    if any(one.why for one in done):
        sys.exit(1)
    if not detach and intake.unreported():
        say("A task is waiting for you: see `longrein inbox`.", err=True)
        sys.exit(EXIT_NEEDS_A_PERSON)
