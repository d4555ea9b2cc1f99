"""`longrein selftest`."""

import sys

import click

from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.client import Client
from longrein.core.documents import nearest
from longrein.core.errors import Problem
lazy from longrein.testing import selftest


@click.command()
@click.argument("names", nargs=-1, metavar="[LINE]...")
@json_option
def command(names: tuple[str, ...], as_json: bool) -> None:
    """Prove the promises on this machine, offline and apart from your own tasks."""
    names = tuple(map(str.lower, names))
    if unknown := [name for name in names if name not in selftest.PROMISES]:
        known = selftest.PROMISES
        raise Problem(f"There is no line `{unknown[0]}` (there are {', '.join(known)}){nearest(unknown[0], known)}")
    lines: list[selftest.Line] = []
    for line in selftest.run(Client().config, names):
        if not as_json:
            heading = "" if lines and lines[-1].heading == line.heading else line.heading
            verdict = Styled("ok    ", "green") if line.passed else Styled("FAIL  ", "red", bold=True)
            say(Styled(f"{heading:13}", bold=True), verdict, Styled(f"{line.name:12}", dim=True), line.promise)
            field("", Styled(line.detail or "", "red"), 31)
        lines.append(line)
    passed = sum(line.passed for line in lines)
    if as_json:
        say_json(lines)
    else:
        advice = "" if passed == len(lines) else " `longrein doctor` may say why the rest do not."
        say(f"\n{passed} of {len(lines)} hold.{advice}")
    sys.exit(0 if passed == len(lines) else 1)
