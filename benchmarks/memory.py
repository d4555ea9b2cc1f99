"""A long task in a small window: whether requests keep their prefix, and whether late turns cost more."""

import itertools
import statistics
import time

from benchmarks.harness import Row, main, scratch
from longrein.testing import Request, call, finish
from longrein.testing.script import Turn

TURNS = 2000
WINDOW = 16_000


def measure(scale: float = 1.0) -> list[Row]:
    turns = max(200, int(TURNS * scale))
    times: list[float] = []

    def script(request: Request) -> Turn:
        if not request.verbs:
            return "A summary."
        times.append(time.perf_counter())
        done = len(times) > turns
        return finish("gave_up") if done else call("read", path="notes.txt", offset=1 + len(times) % 90, limit=5)

    with scratch("messages", keep=True) as here:
        here.commit({"notes.txt": "".join(f"Line {number} of the notes.\n" for number in range(100))})
        settings = {
            "config.toml": f'[models."anthropic/scripted"]\ncontext_tokens = {WINDOW}\n',
            "roles/long.yaml": f"extends: builder\nlimits: {{turns: {2 * turns}, tokens: {2 * turns * WINDOW}}}",
        }
        here.write(settings, here.home)
        here.model.script(script)
        id = here.json("run", "Read the notes", "--role", "long", "--no-check", "-d")["id"]
        here.until(lambda: len(times) > turns, turns)
        here.json("wait", id, exit=3)
        compactions = len(here.events(id, "compacted"))
        asked = [request.body for request in here.model.requests if request.verbs]
    changed = sum(not _extends(now, was) for was, now in itertools.pairwise(asked))
    gaps, quarter = [later - earlier for earlier, later in itertools.pairwise(times)], turns // 4
    slowing = statistics.median(gaps[-quarter:]) / statistics.median(gaps[:quarter])
    of = f"{turns:,} turns, {compactions} compactions"
    return [
        Row(
            f"Requests between compactions that do not begin with the previous one ({of})", changed - compactions, "", 0
        ),
        Row(f"Time for a turn, last quarter over first ({of})", slowing, "times", 1.25),
    ]


def _extends(now: dict, was: dict) -> bool:
    return now | {"messages": now["messages"][: len(was["messages"])]} == was


if __name__ == "__main__":
    main(measure)
