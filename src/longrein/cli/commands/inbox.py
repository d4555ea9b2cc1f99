"""`longrein inbox`."""

import click

from longrein.cli.output import Styled, ago, field, json_option, say, say_json
from longrein.cli.screens import next_command, show_diff, show_request
from longrein.client import Client
from longrein.core.text import one_line

MAX_DIFF_LINES = 40


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the tasks that are waiting for you, in every project."""
    client = Client()
    tasks = client.inbox()
    if as_json:
        say_json([client.report(task) for task in tasks])
        return
    for task in tasks:
        say(
            Styled(task.id, bold=True),
            f"  {task.role}  {one_line(task.title, 70)}  ",
            Styled(ago(task.updated), dim=True),
        )
        field("project", task.project)
        show_request(task, named=False)
        if task.files:
            show_diff(client.diff(task.id), MAX_DIFF_LINES)
        field("next", Styled(next_command(task), bold=True))
        say()
    if not tasks:
        say("Nothing is waiting for you.")
