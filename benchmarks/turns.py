"""The time that a turn takes, and the wait for the first one, as the model's server sees them."""

import time
from collections.abc import Callable, Iterator, Sequence

from benchmarks import material, peers
from benchmarks.harness import Row, in_turn, main, scratch
from longrein.testing import Call, Request, Scratch, call, finish

ROLE = "extends: builder\nlimits: {turns: 100000, tokens: 100000000000}\n"
# An object file beside every third source, as an in-tree build leaves them.
BUILD = "find src -name '*.py' | awk 'NR % 3 == 0' | sed 's/py$/o/' | xargs touch"
STARTS = 15
CODEX = "codex exec"


def timed(scratch: Scratch, start: Callable[[], object], calls: Sequence[Call], end: Call | str) -> list[float]:
    """The seconds from the start to each request."""
    times: list[float] = []

    def turn(request: Request) -> Call | str:
        times.append(time.perf_counter() - began)
        return calls[len(times) - 1] if len(times) <= len(calls) else end

    scratch.model.script(turn)
    began = time.perf_counter()
    start()
    assert len(times) == len(calls) + 1, f"{len(times)} requests came for {len(calls)} calls"
    return times


def longrein(scratch: Scratch, calls: Sequence[Call]) -> list[float]:
    roomy = f'[models."{scratch.env["LONGREIN_MODEL"]}"]\ncontext_tokens = 100000000\n'
    scratch.write({"roles/long.yaml": ROLE, "config.toml": roomy}, under=scratch.home)
    argv = ("run", "Do the task", "--no-check", *("--role", "long") * bool(calls))
    return timed(scratch, lambda: scratch.json(*argv, exit=3), calls, finish("gave_up"))


def codex(scratch: Scratch, commands: Sequence[str]) -> list[float]:
    return timed(scratch, lambda: peers.codex(scratch).wait(), [*map(peers.codex_shell, commands)], "Done.")


def each_ms(times: list[float]) -> float:
    return 1000 * (times[-1] - times[0]) / (len(times) - 1)


def shell_turns(scratch: Scratch, name: str, commands: list[str], target: float, first: Sequence[str] = ()) -> Row:
    calls, skipped = [call("shell", command=command) for command in (*first, *commands)], len(first)
    sides = {
        "ours": lambda: each_ms(longrein(scratch, calls)[skipped:]),
        CODEX: lambda: each_ms(codex(scratch, [*first, *commands])[skipped:]),
    }
    taken = in_turn(3, sides)
    return Row(name, taken["ours"], "ms", target, CODEX, taken[CODEX])


def first_requests(scratch: Scratch, where: str, target: float | None) -> Iterator[Row]:
    def ours(before: str) -> float:
        scratch.cli(before)
        return longrein(scratch, [])[0]

    sides = {"cold": lambda: ours("down"), "supervisor up": lambda: ours("up"), CODEX: lambda: codex(scratch, [])[0]}
    ms = {name: 1000 * taken for name, taken in in_turn(STARTS, sides).items()}
    for how, at_most in (("cold", None), ("supervisor up", target)):
        yield Row(f"`run` to first request, {where}, {how}", ms[how], "ms", at_most, CODEX, ms[CODEX])


def reading_turns(count: int) -> Iterator[Row]:
    with scratch() as made:
        made.commit({f"piece{number}.py": piece for number, piece in enumerate(material.pieces(count))})
        reads = [call("read", path=f"piece{number}.py") for number in range(count)]
        database = made.home.parent / "langchain.db"
        others = {
            "OpenAI Agents SDK": timed(made, lambda: peers.python(made, "with_agents_sdk"), reads, "Done."),
            "LangChain, SQLite": timed(made, lambda: peers.python(made, "with_langchain", database), reads, "Done."),
        }
        made.cli("up")
        longrein(made, [])  # The peers' imports are over before their first request, and so should ours be.
        best, ours = min(others, key=lambda name: each_ms(others[name])), each_ms(longrein(made, reads))
        yield Row(f"A turn that reads a file, over {count}", ours, "ms", 1 / 2, best, each_ms(others[best]))
        made.cli("down")
        caches = ("bases", "history")
        files = [file for file in made.home.rglob("*") if file.is_file() and not set(caches) & set(file.parts)]
        # The peer keeps no copy of the project. Ours is there before the first turn, and no turn adds to it.
        record = [file for file in files if "projects" not in file.parts]
        name, theirs = f"State after {count} turns with 2 KB pieces", database.stat().st_size / 1e6
        for what, counted, target in (("", record, 1 / 3), (", and the project's snapshot", files, None)):
            size = sum(file.stat().st_size for file in counted) / 1e6
            yield Row(name + what, size, "MB", target, "LangChain, SQLite", theirs)


def measure(scale: float = 1.0) -> Iterator[Row]:
    with scratch() as small:
        small.commit({"notes.txt": ""})
        yield from first_requests(small, "small repository", 1)
        for count in (20, max(21, int(200 * scale))):
            commands = [f"echo {number}" for number in range(count)]
            yield shell_turns(small, f"A turn with a shell call, over {count}", commands, 1 / 8)
    yield from reading_turns(int(200 * scale))
    with scratch() as large:
        material.large_repository(large, files := int(30_000 * scale))
        yield Row(f"`run` to first request, {files:,} files, first time ever", longrein(large, [])[0], "s")
        yield from first_requests(large, f"{files:,} files", None)
        changes = [f"echo {number} >> notes.txt" for number in range(50)]
        name = f"A turn that changes a file, among {files:,} and {files // 3:,} ignored"
        yield shell_turns(large, name, changes, 1 / 4, first=[BUILD])


if __name__ == "__main__":
    main(measure)
