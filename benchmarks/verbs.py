"""What many tools and many calls cost in bytes sent to the model."""

from benchmarks.harness import Row, main, scratch
from longrein.testing import Request, call, finish
from tests.verbs.toy import toy

DONE = finish("gave_up", "Measured.")


def measure(scale: float = 1.0) -> list[Row]:
    tools, calls = max(int(1000 * scale), 30), max(int(50 * scale), 2)
    many, few = (_requests([DONE], count)[0].size for count in (tools, 10))
    code = f"print(sum(len(toy.echo(text=str(number))) for number in range({calls})))"
    scripted = _requests([call("script", code=code), DONE], 10)
    assert scripted[-1].last.isdigit(), scripted[-1].last
    turns = _requests([*(call("toy__echo", text=str(number)) for number in range(calls)), DONE], 10)
    assert turns[-1].last == str(calls - 1), turns[-1].last
    by_script, by_turns = (sum(request.size for request in sent) for sent in (scripted, turns))
    return [
        Row(f"First request with {tools:,} MCP tools", many, "bytes", 1.1, "with 10", few),
        Row(f"Sent for {calls} calls made by `script`", by_script, "bytes", 0.1, f"as {calls} turns", by_turns),
    ]


def _requests(script: list, tools: int) -> list[Request]:
    with scratch(keep=True, strict=True) as made:
        made.commit({"README": "A project."})
        made.model.script(script)
        options = toy(made, tools - 9, verbs="script, toy.*", effect="read")  # The server has nine of its own.
        made.json("run", "Measure", "--no-check", *options, exit=3)
        return made.model.requests


if __name__ == "__main__":
    main(measure)
