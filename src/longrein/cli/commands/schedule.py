"""`longrein schedule`."""

import shlex
import subprocess
import sys
import time
from typing import Any

import click

from longrein.cli.output import Styled, complain, json_option, say, say_either, say_json, table
from longrein.client import Client, schedules
from longrein.core.errors import Problem

COMMANDS = (("run",), ("intake",), ("steps", "run"))


@click.group(invoke_without_command=True)
@click.option("--all", "everywhere", is_flag=True, help="Those of every project.")
@json_option
@click.pass_context
def command(context: click.Context, everywhere: bool, as_json: bool) -> None:
    """Run a task, a workflow or an intake on a cron line. With no subcommand, list the schedules."""
    if not context.invoked_subcommand:
        client = Client()
        found = schedules.listed(client, everywhere=everywhere)
        _show(found, as_json)
        if found and not client.supervisor.reach():
            complain("No supervisor is up, so nothing runs until `longrein up`.")


@command.command()
@click.argument("name")
@click.argument("cron")
@click.argument("words", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin. The default is this machine's.")
@json_option
@click.pass_context
def add(
    context: click.Context, name: str, cron: str, words: tuple[str, ...], timezone: str | None, as_json: bool
) -> None:
    """Add or replace a schedule: longrein schedule add nightly "0 3 * * *" -- run "Update the changelog"."""
    own = next((known for known in COMMANDS if words[: len(known)] == known), None)
    if not own:
        raise Problem(f"A schedule runs `run`, `intake` or `steps run`, and not `{words[0]}`.")
    arguments = words[len(own) :]
    _try_out(context.find_root(), own, arguments)
    _show([schedules.add(Client(), name, cron, own, arguments, timezone)], as_json)


@command.command()
@click.argument("name")
@click.option("--project", metavar="FOLDER", help="For a project whose folder is gone.")
@json_option
def remove(name: str, project: str | None, as_json: bool) -> None:
    """Remove a schedule. A task that it has started goes on."""
    schedules.remove(Client(), name, project)
    say_either(as_json, {"removed": name}, f"Removed {name}.")


def _try_out(root: click.Context, own: tuple[str, ...], arguments: tuple[str, ...]) -> None:
    """A mistake should show now, and not at three in the morning."""
    found: Any = root.command
    for word in own:
        found = found.get_command(root, word)
    given = found.make_context(" ".join(own), list(arguments), parent=root).params
    if given.get("key") or given.get("dry_run") or given.get("goal") == "-":
        raise Problem("A scheduled command cannot take --key or --dry-run, or read standard input.")
    if own == ("run",):
        argv = [sys.executable, "-P", "-m", "longrein", "run", "--dry-run", *arguments]
        if code := subprocess.run(argv, stdout=subprocess.DEVNULL).returncode:
            sys.exit(code)
    elif own == ("intake",):
        Client().preview(
            "An issue", **{name: given[name] for name in ("role", "workflow", "deliver", "remote", "base")}
        )


def _show(found: list[schedules.Standing], as_json: bool) -> None:
    if as_json:
        say_json([_as_json(one) for one in found])
    elif not found:
        say("There is no schedule.")
    for schedule, next_at, last_at, result in () if as_json else found:
        say(Styled(schedule.name, bold=True), f"  {schedule.cron} {schedule.timezone or ''}".rstrip())
        rows: list[tuple[str, str | Styled]] = [("  runs", shlex.join((*schedule.command, *schedule.arguments)))]
        rows += [("  in", schedule.folder), ("  next", _when(next_at))]
        if last_at and result:
            rows.append(
                ("  last", Styled(f"{_when(last_at)}, {result}", "red" if result.startswith("failed") else None))
            )
        table(rows)


def _as_json(one: schedules.Standing) -> dict[str, Any]:
    facts = {key: getattr(one.schedule, key) for key in ("name", "cron", "timezone", "project")}
    times = {key: getattr(one, key) for key in ("next_at", "last_at", "last_result")}
    return {**facts, "command": [*one.schedule.command, *one.schedule.arguments], **times}


def _when(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M %Z", time.localtime(moment))
