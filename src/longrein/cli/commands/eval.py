"""`longrein eval`."""

from pathlib import Path
from typing import Any

import click

from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.client import Client
from longrein.core.text import duration
lazy from longrein.client.evaluation import BUILT_IN, evaluate


@click.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", metavar="PROVIDER/MODEL")
@click.option("--agent", metavar="NAME", help="Another agent, such as codex.")
@click.option("--role", metavar="ROLE")
@click.option("--budget", metavar="USD", type=float, help="For each exercise.")
@json_option
def command(folder: Path | None, as_json: bool, **options: Any) -> None:
    """Grade a model or an agent on tasks with hidden checks. With no FOLDER, on ten built-in ones."""
    grades = []
    for grade in evaluate(Client(), folder or BUILT_IN, **options):
        grades.append(grade)
        if not as_json:
            verdict = Styled("solved    ", "green") if grade.solved else Styled("unsolved  ", "red")
            say(verdict, f"{grade.id}  {grade.name}: {grade.outcome}", ", but wrong" * grade.missed)
            if grade.why:
                field("", grade.why)
    solved, caught, missed = (sum(getattr(grade, key) for grade in grades) for key in ("solved", "caught", "missed"))
    usd = None if any(grade.usd is None for grade in grades) else sum(grade.usd or 0 for grade in grades)
    seconds = sum(grade.seconds for grade in grades)
    if as_json:
        say_json(
            {"solved": solved, "caught": caught, "missed": missed, "usd": usd, "seconds": seconds, "tasks": grades}
        )
        return
    say()
    field("solved", f"{solved} of {len(grades)} ({solved / len(grades):.0%})", 14)
    field('false "done"', f"{caught} caught by verification; {missed} found only by the hidden checks", 14)
    field("spent", f"{'unpriced' if usd is None else f'${usd:.2f}'}, {duration(seconds)} of active time", 14)
