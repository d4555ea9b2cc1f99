"""What every benchmark shares: a scratch installation, a clock, and the rows that it reports."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from longrein.testing import Scratch, ScriptedModel

TOOLS = Path(__file__).parent.parent / ".tools"


class Row(NamedTuple):
    """With a peer, `at_most` bounds the ratio to it; without one, the value itself."""

    measure: str
    value: float
    unit: str
    at_most: float | None = None
    peer: str = ""
    peer_value: float | None = None

    def __str__(self) -> str:
        judged = self.value / self.peer_value if self.peer_value else self.value
        peer = f"{self.peer}: {_number(self.peer_value)} {self.unit}" if self.peer_value else ""
        ratio = _number(judged) if self.peer_value else ""
        target = "" if self.at_most is None else f"≤ {self.at_most:g}: {'met' if judged <= self.at_most else 'MISSED'}"
        return f"| {self.measure} | {_number(self.value)} {self.unit} | {peer} | {ratio} | {target} |"


@contextmanager
def scratch(api: str = "responses", *, keep: bool = False, strict: bool = False) -> Iterator[Scratch]:
    """An empty repository and home on the real disk, with an instant scripted model as `.model`."""
    with (
        tempfile.TemporaryDirectory(dir="/var/tmp") as folder,
        ScriptedModel(strict=strict, keep=keep) as model,
        Scratch(Path(folder), model, api) as made,
    ):
        made.env["PATH"] = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
        yield made


def seconds(action: Callable[[], object], times: int = 1) -> float:
    """The median time that the action takes."""
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def in_turn(times: int, sides: dict[str, Callable[[], float]]) -> dict[str, float]:
    """Each side's median. They take turns, so that a slow minute of the machine's falls on all alike."""
    rounds = [{name: once() for name, once in sides.items()} for _ in range(times)]
    return {name: statistics.median(taken[name] for taken in rounds) for name in sides}


def show(rows: Iterable[Row]) -> None:
    print("| Measure | Longrein | Peer | Ratio | Target |\n|---|---|---|---|---|")
    for row in rows:
        print(row, flush=True)


def main(measure: Callable[[float], Iterable[Row]]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the size of each input.")
    show(measure(parser.parse_args().scale))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
