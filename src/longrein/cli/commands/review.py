"""`longrein review`."""

import re
import time
from typing import NamedTuple

import click

from longrein.cli.output import Styled, json_option, say, say_json, table
from longrein.client import Client
from longrein.client.reading.review import Review, review
from longrein.core.lifecycle import ENDINGS
from longrein.core.text import counted, duration, one_line

MAX_CELL = 90


class Section(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


@click.command()
@click.option("--since", metavar="PERIOD", default="7d", show_default=True, help="Such as 90m, 12h, 7d or 4w.")
@click.option("--all", "everywhere", is_flag=True, help="Review every project.")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
def command(since: str, everywhere: bool, markdown: bool, as_json: bool) -> None:
    """Look back: what was delivered and merged, what it cost, and what was refused."""
    found = review(Client(), since, everywhere=everywhere)
    if as_json:
        say_json(found)
        return
    start = time.strftime("%Y-%m-%d %H:%M", time.localtime(found.since))
    title = f"Review of {found.project or 'every project'} since {start}"
    say(f"# {_escaped(title)}" if markdown else Styled(title, bold=True))
    for section in _sections(found):
        if section.rows:
            (_show_markdown if markdown else _show_table)(section)


def _sections(found: Review) -> list[Section]:
    waits = found.waits
    share = f" ({found.merged / found.delivered:.0%})" if found.delivered else ""
    unknown = f"; for {found.merge_unknown:,} it cannot be told" if found.merge_unknown else ""
    unpriced = f", and {counted(found.unpriced, 'task')} with no known price" if found.unpriced else ""
    figures = {
        "Tasks ended": f"{found.tasks:,}",
        "Merged": f"{found.merged:,} of {found.delivered:,} delivered{share}{unknown}",
        "Spent": f"${found.usd:,.2f}{unpriced}",
        "For each merged task": "-" if found.usd_per_merged is None else f"${found.usd_per_merged:,.2f}",
        'False "done" caught': f"{found.false_claims:,}",
        "Waiting for people": f"{duration(waits.seconds)} over {counted(waits.requests, 'request')}"
        + f" (median {duration(waits.median_seconds)}, {waits.unanswered:,} still open)" * bool(waits.requests),
    }
    outcomes = [outcome for outcome in ENDINGS if any(outcome in role.outcomes for role in found.roles)]
    roles = [
        [role.name, *(f"{role.outcomes.get(outcome, 0):,}" for outcome in outcomes), f"${role.usd:,.2f}"]
        for role in found.roles
    ]
    refusals = [
        [f"{one.times:,}", one.role, one_line(f"{one.what}: {one.why}", MAX_CELL), one.change or "none would"]
        for one in found.refusals
    ]
    return [
        Section("Summary", ["Measure", "Value"], [list(row) for row in figures.items()]),
        Section("Outcomes by role", ["Role", *outcomes, "Spent"], roles),
        Section("Most frequent refusals", ["Times", "Role", "Refused", "Role change that would allow it"], refusals),
    ]


def _show_table(section: Section) -> None:
    say("\n", Styled(section.title, bold=True))
    table([[Styled(name, dim=True) for name in section.header], *section.rows])


def _show_markdown(section: Section) -> None:
    say(f"\n## {section.title}\n")
    header, *rows = (f"| {' | '.join(map(_escaped, row))} |" for row in (section.header, *section.rows))
    say("\n".join([header, "|---" * len(section.header) + "|", *rows]))


def _escaped(text: str) -> str:
    """A model chose the paths in a refusal, so none of it may become markup."""
    return re.sub(r"([\\`*_\[\]<>|&~@]|:(?=//))", r"\\\1", " ".join(text.split()))
