"""Runs everything in examples/, as its user would."""

import asyncio
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from longrein import Result, Use, verb
from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, GIVE_UP, results, role, run, shell

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(scratch, *args):
    done = subprocess.run([sys.executable, *args], cwd=scratch.repo, env=scratch.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def install(scratch, folder, groups):
    """Puts a package's entry points where Python finds them, without touching the tests' own environment."""
    lines = [line for group, points in groups.items() for line in (f"[{group}]", *map(" = ".join, points.items()))]
    files = {"METADATA": "Name: example\nVersion: 1\n", "entry_points.txt": "\n".join(lines)}
    scratch.write(files, under=folder / "example-1.dist-info")
    scratch.env["PYTHONPATH"] += f":{folder}"


@pytest.fixture
def extended(scratch, tmp_path):
    project = tomllib.loads((EXAMPLES / "extension/pyproject.toml").read_text())["project"]
    install(scratch, tmp_path / "site", project["entry-points"])
    scratch.env["PYTHONPATH"] += f":{EXAMPLES / 'extension'}"
    return scratch


def test_the_blocking_client_submits_streams_approves_and_cancels(scratch):
    role(scratch, "extends: builder\nask_first: [edit, shell]\n", name="builder")
    scratch.model.script([FIX, DONE])
    *calls, last = python(scratch, EXAMPLES / "submit.py", "Fix add", CHECK)
    assert calls == ["edit", "finish"] and last.startswith("delivered longrein/")
    scratch.model.script([shell("true")])
    assert python(scratch, EXAMPLES / "submit.py", "Fix add", CHECK) == ["cancelled None"]


def test_the_async_client_runs_tasks_side_by_side(scratch):
    scratch.model.script([lambda request: finish("answered", result="A" if "One?" in request.opening else "B")])
    assert sorted(python(scratch, EXAMPLES / "side_by_side.py", "One?", "Two?")) == ["One? A", "Two? B"]


def test_an_async_wait_that_times_out_leaves_the_task_and_the_client_working(scratch):
    scratch.model.script([shell("sleep 600")])
    program = """
import asyncio, contextlib, longrein

async def main():
    async with longrein.AsyncClient() as client:
        task = await client.submit("Wait", no_check=True)
        async for entry in client.stream(task.id):
            if isinstance(entry.event, longrein.events.CallStarted):
                break
        with contextlib.suppress(TimeoutError):
            await client.wait(task.id, timeout_s=0.2)
        print((await client.get(task.id)).state)
        ended, _ = await asyncio.gather(client.wait(task.id), client.cancel(task.id))
        print(ended.outcome, [entry.seq async for entry in client.events(task.id)] == list(range(1, ended.seq + 1)))
        try:
            await client.submit("Wait", colour="red")
        except longrein.Problem as problem:
            print(problem)

asyncio.run(main())
"""
    assert python(scratch, "-c", program) == ["running", "cancelled True", "The task: unknown key `colour`."]


def test_a_users_verb_is_refused_without_types_and_can_look_up_an_interrupted_call():
    with pytest.raises(TypeError, match="`text` of untyped"):

        @verb
        def untyped(text): ...

    sent = {}

    @verb(look_up=lambda use, to: sent.get(to))
    def send(use: Use, to: str) -> dict[str, str]:
        return sent.setdefault(to, {"call": use.call})

    use = Use(None, "c1")
    assert asyncio.run(send.look_up(use, to="a")) is None
    assert asyncio.run(send.run(use, to="a")) == asyncio.run(send.look_up(use, to="a")) == Result(b'{"call":"c1"}')


def test_a_function_is_a_verb_with_checked_arguments_and_its_error_is_a_result(extended):
    options = role(extended, "extends: builder\nverbs: [working_days, finish]\n")
    spans = [("2024-01-01", "2024-01-14"), ("soon", "2024-01-14"), ("2024-02-01", "2024-01-14")]
    good, bad, failed = results(extended, *(call("working_days", first=a, last=b) for a, b in spans), options=options)
    assert (good, failed) == ("10", "ValueError: `last` is before `first`") and "first" in bad and "date" in bad
    assert extended.model.requests[0].body["tools"][0]["input_schema"]["required"] == ["first", "last"]


def test_a_users_verb_needs_approval_unless_it_says_that_it_only_reads(extended):
    options = role(extended, "extends: builder\nverbs: [announce, finish]\n")
    task = run(extended, [call("announce", text="Hello"), GIVE_UP], "--no-check", *options, exit=4)
    board = Path(extended.env["HOME"], "board")
    assert not board.exists()
    extended.cli("approve", task["id"])
    extended.json("wait", task["id"], exit=3)
    assert [note.read_text() for note in board.iterdir()] == ["Hello"]


def test_a_runner_for_a_small_language_is_gated_resumed_and_verified(extended):
    options = role(extended, "extends: builder\nrunner: recipe\nask_first: [edit]\n")
    recipe = 'run "echo once >> log.txt"\nreplace "a - b" with "a + b" in calc.py'
    task = extended.json("run", recipe, "--check", CHECK, *options, exit=4)
    extended.cli("approve", task["id"])
    task = extended.json("wait", task["id"], exit=0)
    assert task["verified"] and extended.git("show", f"{task['branch']}:log.txt") == "once"
    assert extended.json("run", 'run "touch other"', "--check", CHECK, *options)["cause"] == "check_failed"
    assert not extended.model.requests


def test_a_packages_check_sends_work_back_and_passes_it(extended):
    broken, mended = (call("write", path="a b.json", content=text) for text in ("{", "{}"))
    task = run(extended, [broken, DONE, mended, DONE], "--check", "@valid_json 'a b.json'", exit=0)
    assert (task["checks"][0]["before"], task["checks"][0]["after"]) == ("failed", "passed")
    assert "a b.json is not JSON" in extended.model.requests[2].last


def test_a_packages_box_is_used_and_a_misspelt_name_is_refused_at_once(extended):
    extended.write({"config.toml": 'box = "date_line"'}, under=extended.home)
    assert results(extended, shell("date +%z")) == ["+1400"]
    done = extended.cli("run", "Fix add", "--check", "@valid_jsno")
    assert done.returncode == 2 and "did you mean `valid_json`?" in done.stderr
    extended.write({"config.toml": 'box = "podmn"'}, under=extended.home)
    done = extended.cli("run", "Fix add")
    assert done.returncode == 2 and "did you mean `podman`?" in done.stderr


def test_a_broken_package_fails_only_the_tasks_that_name_it(scratch, tmp_path):
    install(scratch, tmp_path / "site", {"longrein.verbs": {"lost": "absent:lost", "read": "absent:read"}})
    assert "a - b" in results(scratch, call("read", path="calc.py"))[0]
    task = run(scratch, [GIVE_UP], "--no-check", *role(scratch, "extends: builder\nverbs: [lost, finish]\n"), exit=1)
    assert "`lost` (absent:lost) cannot be loaded" in task["summary"]
