"""`longrein roles`."""

import sys
from pathlib import Path

import click

from longrein.cli.output import Styled, field, json_option, say, say_json, table
from longrein.cli.screens import show_reach
from longrein.client import Client, setup
from longrein.core import reach
lazy from longrein.client import importing


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the roles, show one, import some, or trust this project's."""
    if context.invoked_subcommand:
        return
    catalogue = setup.roles(Client())
    rows = [(name, catalogue.origin(name), catalogue.get(name).description) for name in catalogue.names()]
    if as_json:
        say_json([{"name": name, "origin": origin, "description": text} for name, origin, text in rows])
    else:
        table(rows)


@command.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Print what a role can and cannot touch."""
    client = Client()
    catalogue = setup.roles(client)
    role = catalogue.get(name)
    listed = reach.of_role(role) | reach.through(role, catalogue.closure(role.delegates))
    untrusted = setup.untrusted(client, role.name)
    if as_json:
        say_json({"name": role.name, **listed, "untrusted": untrusted})
        return
    say(Styled(role.name, bold=True), f"  {role.description}")
    show_reach(listed)
    if untrusted:
        field(
            "untrusted", Styled(f"It cannot run until `longrein roles trust` allows: {'; '.join(untrusted)}", "yellow")
        )


@command.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@json_option
def trust(yes: bool, as_json: bool) -> None:
    """Let this project's roles and config reach as far as they ask. A later widening needs trust again."""
    client = Client()
    lines = setup.widenings(client)
    if not as_json:
        say("This project asks for:" if lines else "This project asks for nothing beyond your own settings.")
        for line in lines:
            say(f"  {line}")
    if lines and not yes and not as_json and sys.stdin.isatty():
        click.confirm("Trust it?", abort=True)
    setup.trust_project(client, lines)
    if as_json:
        say_json({"trusted": lines})
    elif lines:
        say("Trusted.")


@command.command("import")
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--name", help="What to call the role, if there is only one.")
@click.option("--project", is_flag=True, help="Write to .longrein/roles, and not to your own roles.")
@click.option("--replace", is_flag=True, help="Take the place of a role of the same name.")
@click.option("--dry-run", is_flag=True, help="Print the lists, and write nothing.")
@click.option("-y", "--yes", is_flag=True, help="Replace a role even with one that reaches further.")
@json_option
def import_(
    paths: tuple[Path, ...], name: str | None, project: bool, replace: bool, dry_run: bool, yes: bool, as_json: bool
) -> None:
    """Make roles of SKILL.md folders and .claude/agents/*.md files. With no PATHS, of this project's."""
    planned = importing.plan(Client(), paths, name=name, project=project, replace=replace)
    if not dry_run:
        importing.carry_out(planned, may_widen=yes)
    if as_json:
        say_json([{"name": one.role.name, "file": str(one.target), **one.listed()} for one in planned])
        return
    for one in planned:
        say(Styled(one.role.name, bold=True), f"  {'would be written' if dry_run else 'written'} to {one.target}")
        show_reach(one.listed())
