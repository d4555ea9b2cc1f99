"""`longrein memory`."""

import click

from longrein.cli.output import Styled, ago, field, json_option, say, say_either, say_json
from longrein.client import Client, memory
from longrein.core.text import counted

role_option = click.option("--role", help="Only this role's notes.")


@click.group(invoke_without_command=True)
@role_option
@json_option
@click.pass_context
def command(context: click.Context, role: str | None, as_json: bool) -> None:
    """List what roles remember of this project, or make them forget it."""
    if context.invoked_subcommand:
        return
    notes = memory.remembered(Client(), role)
    if as_json:
        say_json(notes)
        return
    for note in notes:
        say(Styled(note.id, bold=True), f"  {note.role}, in task {note.task} (call {note.call}), {ago(note.at)}")
        field("", note.text, 2)
    if not notes:
        say("Nothing is remembered here.")


@command.command()
@click.argument("ids", nargs=-1)
@role_option
@json_option
def forget(ids: tuple[str, ...], role: str | None, as_json: bool) -> None:
    """Delete notes by id, or all of one role's."""
    notes = memory.forget(Client(), ids, role)
    say_either(as_json, notes, f"Forgot {counted(len(notes), 'note')}.")
