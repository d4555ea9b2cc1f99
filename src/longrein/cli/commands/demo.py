"""`longrein demo`."""

import json
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import click

from longrein.cli.output import Styled, json_option, say, say_either
from longrein.core.errors import Fault
from longrein.settings import files
from longrein.settings.places import BUILTIN
lazy from longrein.testing import Scratch, ScriptedModel, call

DEMO = BUILTIN / "demo"


@click.command()
@json_option
def command(as_json: bool) -> None:
    """See it work, with no key and no network: a real repository, box and store, and a scripted model."""
    if not as_json:
        say("The model here is scripted. The repository, the box, the store and the checks are real, and temporary.")
    tasks: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model, Scratch(Path(folder), model) as scratch:
        scratch.commit({file.name: file.read_bytes() for file in (DEMO / "project").iterdir() if file.is_file()})
        for number, scene in enumerate(files.load(DEMO / "scenes.yaml")["scenes"], 1):
            scratch.write(
                {f"workflows/{name}.json": json.dumps(plan) for name, plan in scene.get("workflows", {}).items()},
                under=scratch.home,
            )
            for goal, turns in scene["scripts"].items():
                model.script([[call(verb, **given) for verb, given in turn.items()] for turn in turns], when=goal)
            if not as_json:
                say("\n", Styled(f"{number}. {scene['title']}", "cyan", bold=True))
                say(Styled(f"$ longrein run {shlex.join(scene['run'])}", bold=True))
            shown = subprocess.DEVNULL if as_json else None
            subprocess.run(scratch.argv("run", *scene["run"]), cwd=scratch.repo, env=scratch.env, stdout=shown)
            tasks = scratch.json("ls")
            if len(tasks) != number or not scene["ends"].items() <= tasks[0].items():
                raise Fault("The demo did not go as it should; `longrein doctor` may say why.")
    say_either(as_json, tasks[::-1], '\nNow try it on a repository of your own: longrein run "GOAL" --check "CMD"')
