"""`longrein handover`."""

import json

import click

from longrein.cli.output import Styled, field, json_option, say, say_json, task_argument
from longrein.client import Client
from longrein.client.relief import HandOver, hand_over

INDENT = 12


@click.command()
@task_argument
@click.option("--no-pause", is_flag=True, help="Only print the summary, and let the work go on.")
@json_option
def command(id: str, no_pause: bool, as_json: bool) -> None:
    """Pause a task and all beneath it, and print what you need to go on yourself."""
    summary = hand_over(Client(), id, pause=not no_pause)
    if as_json:
        say_json(summary)
        return
    say(Styled(f"Task {summary.id} is {summary.state.replace('_', ' ')}.", bold=True))
    _fields(
        ("goal", summary.goal),
        *(("forbidden", text) for text in summary.forbidden),
        *(("added", text) for text in summary.added),
    )
    _recorded(summary)
    _proposed(summary)
    if summary.state == "paused":
        say(f"\nIt is yours. Give it back with `longrein resume {summary.id}`, or end it with `longrein cancel`.")


def _recorded(summary: HandOver) -> None:
    _heading("Outside the box")
    for action in summary.actions:
        call = f"{action.verb} {json.dumps(action.arguments, ensure_ascii=False)}"
        _fields((action.status, f"{call} ({action.decision})" if action.decision else call))
        _fields(("  rehearsal", action.rehearsal), ("  output", action.output))
    if not summary.actions:
        say("Nothing was done or asked for.")
    if summary.checks:
        _heading("Checked by Longrein")
    for check in summary.checks:
        _fields((check.status, f"{check.command} ({check.phase} the work)"), ("", check.output))


def _proposed(summary: HandOver) -> None:
    _heading("Each task, with its model's own word")
    for work in summary.work:
        result = work.result if isinstance(work.result, dict) else {"result": work.result}
        say(Styled(work.name, bold=True), f"  {work.task}  {work.outcome or work.state}")
        _fields(("  summary", work.summary), *(("  note", note) for note in work.notes))
        for key, value in result.items():
            for each in value if isinstance(value, list) else [value] * (value is not None):
                _fields((f"  {key} ", each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)))


def _heading(text: str) -> None:
    say("\n", Styled(text, "cyan", bold=True))


def _fields(*pairs: tuple[str, str | None]) -> None:
    for label, text in pairs:
        field(label, text or "", INDENT)
