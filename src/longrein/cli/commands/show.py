"""`longrein show`."""

import click

from longrein.cli.output import Styled, json_option, say, say_json, task_argument
from longrein.cli.screens import show_task
from longrein.client import Client, memory


@click.command()
@task_argument
@click.option("--prompt", is_flag=True, help="Print what the model sees now.")
@json_option
def command(id: str, prompt: bool, as_json: bool) -> None:
    """Report on one task."""
    client = Client()
    if not prompt:
        show_task(client, client.get(id), as_json)
        return
    seen = memory.prompt(client, client.get(id))
    if as_json:
        say_json(seen)
        return
    say(Styled(f"{seen['model']}, about {seen['tokens']:,} tokens", dim=True))
    parts = [("system", seen["system"]), ("verbs", ", ".join(seen["verbs"]))]
    for who, text in [*parts, *((message["from"], message["text"]) for message in seen["messages"])]:
        say(Styled(f"\n── {who}\n", "cyan", bold=True), text)
