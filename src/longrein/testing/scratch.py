"""A throwaway repository, home and scripted model, driven through the real `longrein` command."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from longrein.settings.places import Places
from longrein.supervisor.connection import Connection
from longrein.testing.server import ScriptedModel
from longrein.trees.git import Git

COMMAND_TIMEOUT_S = 90


class Scratch:
    """Nothing of the user's own is in its environment: no key, no config, no git identity."""

    def __init__(self, folder: Path, model: ScriptedModel, api: str = "messages") -> None:
        self.model, self.repo, self.home = model, folder / "project", folder / "longrein"
        for made in (self.repo, self.home, folder / "user"):
            made.mkdir(parents=True)
        self.env = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]),
            "HOME": str(folder / "user"),
            "LANG": "C.UTF-8",
            "LONGREIN_HOME": str(self.home),
            "PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring",
            **model.env(api),
        }
        self.git("init", "--quiet", "--initial-branch=main")
        self.git("config", "user.name", "Scratch User")
        self.git("config", "user.email", "scratch@example.invalid")

    def __enter__(self) -> Scratch:
        return self

    def __exit__(self, *_: object) -> None:
        Connection(Places.find(self.home)).stop()

    def write(self, files: Mapping[str, str | bytes], under: Path | None = None) -> None:
        for name, content in files.items():
            path = (under or self.repo) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files: Mapping[str, str | bytes], message: str = "Add files") -> None:
        self.write(files)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "-m", message)

    def git(self, *args: str) -> str:
        return Git(self.repo, HOME=self.env["HOME"], GIT_CONFIG_NOSYSTEM="1").line(*args)

    def argv(self, *args: str) -> list[str]:
        return [sys.executable, "-P", "-m", "longrein", *args]

    def cli(self, *args: str, cwd: Path | None = None, input: str = "") -> subprocess.CompletedProcess[str]:
        options: dict[str, Any] = {"capture_output": True, "text": True, "timeout": COMMAND_TIMEOUT_S}
        return subprocess.run(self.argv(*args), cwd=cwd or self.repo, env=self.env, input=input, **options)

    def json(self, *args: str, exit: int | None = None, cwd: Path | None = None) -> Any:
        """What a command prints with `--json`. It fails if that is not JSON, or if the code is not `exit`."""
        done = self.cli(*args, "--json", cwd=cwd)
        if exit in (None, done.returncode):
            with suppress(ValueError):
                return json.loads(done.stdout)
        raise AssertionError(f"longrein {' '.join(args)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")

    def events(self, id: str, kind: str | None = None) -> list[dict[str, Any]]:
        events = map(json.loads, self.cli("log", id, "--full", "--json").stdout.splitlines())
        return [event for event in events if kind in (None, event["kind"])]

    def until[T](self, condition: Callable[[], T], timeout_s: float = 60) -> T:
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"The condition did not come true in {timeout_s:g} s.")
            time.sleep(0.05)
        return value
