"""All that reaches the terminal passes through here, so that text from a model or a file stays text."""

import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple
lazy import textwrap

import click
import msgspec

from longrein.core.text import duration, one_line, plain, plain_json

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
detach_option = click.option("-d", "--detach", is_flag=True, help="Return at once.")
task_argument = click.argument("id")


class Styled(NamedTuple):
    text: str
    colour: str | None = None
    bold: bool = False
    dim: bool = False


def say(*parts: str | Styled, err: bool = False, end: str = "\n") -> None:
    styled = (Styled(part) if isinstance(part, str) else part for part in parts)
    text = "".join(click.style(plain(p.text), p.colour, bold=p.bold or None, dim=p.dim or None) for p in styled)
    click.echo(text + end, err=err, nl=False)


def complain(message: str) -> None:
    say(Styled("longrein: ", "red"), message, err=True)


def say_json(value: Any) -> None:
    click.echo(plain_json(msgspec.json.encode(value).decode()).encode())


def say_either(as_json: bool, value: Any, *words: str | Styled) -> None:
    say_json(value) if as_json else say(*words)


def width() -> int:
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 200


def table(rows: Iterable[Sequence[str | Styled]]) -> None:
    """Aligned columns; the last is cut to fit the screen."""
    cells = [[cell if isinstance(cell, Styled) else Styled(cell) for cell in row] for row in rows]
    widths = (
        [max(len(plain(row[column].text)) for row in cells) + 2 for column in range(len(cells[0]) - 1)] if cells else []
    )
    for *first, last in cells:
        padded = (cell._replace(text=plain(cell.text).ljust(size)) for cell, size in zip(first, widths, strict=True))
        say(*padded, last._replace(text=one_line(last.text, max(20, width() - sum(widths)))))


def field(label: str, text: str | Styled, indent: int = 10) -> None:
    """A label, and text that is wrapped beside it."""
    cell = text if isinstance(text, Styled) else Styled(text)
    # A branch name or a path must stay in one piece, to be copied.
    wrapper = textwrap.TextWrapper(max(30, width() - indent - 1), break_on_hyphens=False, break_long_words=False)
    lines = [part for line in plain(cell.text).splitlines() for part in wrapper.wrap(line)]
    for number, line in enumerate(lines):
        say(Styled(("" if number else label).ljust(indent), dim=True), cell._replace(text=line))


def ago(moment: float) -> str:
    return f"{duration(time.time() - moment)} ago"
