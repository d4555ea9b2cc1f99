"""`longrein run`."""

import sys
from typing import Any

import click

from longrein.cli.output import detach_option, json_option
from longrein.client import Client
from longrein.client.submission import MAX_GOAL
lazy from longrein.cli.following import hand_over  # The screens load while the box starts.
lazy from longrein.cli.outline import show_preview


@click.command()
@click.argument("goal", default="")
@click.option("--role", metavar="ROLE", help="Who does the work. The default is builder.")
@click.option("--workflow", metavar="FILE|NAME", help="Run this workflow. GOAL, if given, replaces its own.")
@click.option("-y", "--yes", is_flag=True, help="Confirm in advance the intent that a coordinator states.")
@click.option("--model", metavar="PROVIDER/MODEL")
@click.option("--agent", metavar="NAME|CMD", help="Have codex, claude, opencode or another ACP agent do the work.")
@click.option("--check", "checks", metavar="CMD", multiple=True, help="Must pass on the result. Repeatable.")
@click.option("--no-check", is_flag=True, help="Run no check; the result is not verified.")
@click.option("--forbid", metavar="TEXT", multiple=True, help="A prohibition: always in the prompt, but not enforced.")
@click.option("--protect", metavar="GLOB", multiple=True, help="Paths that the task cannot change.")
@click.option("--allow-test-changes", metavar="GLOB", multiple=True, help="Tests that the task is meant to change.")
@click.option("--source", "sources", metavar="FOLDER", multiple=True, help="Documents to answer from. Repeatable.")
@click.option("--allow-host", "allow_hosts", metavar="HOST", multiple=True, help="NAME[:PORT], or pypi or npm.")
@click.option("--env", metavar="NAME[=VALUE]", multiple=True, help="A plain variable for the agent and the checks.")
@click.option("--port", "ports", type=int, multiple=True, help="A port of this machine, forwarded into the box.")
@click.option("--base", metavar="REF", help="Start from this commit, not from the folder as it is.")
@click.option("--deliver", type=click.Choice(["branch", "push", "pull_request"]), help="The default is branch.")
@click.option("--remote", metavar="NAME", help="The git remote for --deliver and --issue. The default is origin.")
@click.option("--issue", metavar="NUMBER|URL", help="Take the goal from this GitHub issue.")
@click.option("--budget", metavar="USD", type=float, help="For the task and all that it starts.")
@click.option("--key", help="Return the unfinished task with this key, if there is one.")
@click.option("--priority", type=int, help="Higher goes first. The default is 0.")
@detach_option
@click.option("--dry-run", is_flag=True, help="Print what the task could touch, and queue nothing.")
@json_option
def command(goal: str, detach: bool, dry_run: bool, as_json: bool, **options: Any) -> None:
    """Hand over a task, and follow it until it ends or needs you.

    GOAL is the task in words, or - to read it from standard input.
    """
    if goal == "-":
        goal = sys.stdin.buffer.read(4 * MAX_GOAL + 4).decode("utf-8-sig", "surrogateescape")
    client = Client()
    if dry_run:
        show_preview(client, client.preview(goal, **options), as_json)
        return
    task = client.submit(goal, **options)
    hand_over(client, task, detach, as_json)
