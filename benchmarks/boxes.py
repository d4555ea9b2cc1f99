"""What limits add to the start of a box and to each command, beside the same box without them."""

import asyncio
import os
import statistics
import time
from pathlib import Path

from benchmarks.harness import Row, main, scratch
from longrein import Client
from longrein.environment.box import bubblewrap, commands
from longrein.environment.box.link import LinkedBox
from longrein.environment.box.local import PYTHON
from longrein.environment.opening import OpenBox

LIMITED = bubblewrap.LocalBox


class Unlimited(LinkedBox):
    stopped_at = None

    def __init__(self, kind, *_):
        super().__init__(kind, PYTHON, (), {})

    async def enforce(self):
        pass


async def _timings(client: Client, times: int) -> dict[tuple[str, type], list[float]]:
    contract, taken = client.preview("Measure"), {}
    opened = await OpenBox.open(client.places, contract, contract.base)
    try:
        await opened.ready()
        for kind in (LIMITED, Unlimited) * times:
            await opened.stop()
            bubblewrap.LocalBox, began = kind, time.perf_counter()
            await opened.start()
            started = time.perf_counter()
            await commands.run(opened.box, ["true"], 10)
            taken.setdefault(("start", kind), []).append(started - began)
            taken.setdefault(("command", kind), []).append(time.perf_counter() - started)
    finally:
        bubblewrap.LocalBox = LIMITED
        await opened.close()
    return taken


def measure(scale: float = 1.0) -> list[Row]:
    with scratch() as made, Client(os.path.realpath(made.repo), home=Path(made.home)) as client:
        made.commit({"file": "text\n"})
        taken = asyncio.run(_timings(client, max(3, int(100 * scale))))
    ms = {key: 1000 * statistics.median(values) for key, values in taken.items()}
    return [
        Row("Starting a box with limits", ms["start", LIMITED], "ms", None, "without", ms["start", Unlimited]),
        Row("What limits add to a start", ms["start", LIMITED] - ms["start", Unlimited], "ms", 5),
        Row("What limits add to a command", ms["command", LIMITED] - ms["command", Unlimited], "ms", 1),
    ]


if __name__ == "__main__":
    main(measure)
