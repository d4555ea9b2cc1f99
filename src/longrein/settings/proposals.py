"""Works out, from a project's own files, an image and a set-up command that would suit it."""

import json
from pathlib import Path
from typing import NamedTuple


class Proposal(NamedTuple):
    base_image: str
    setup: str | None = None
    # Where the set-up command downloads from.
    host: str | None = None
    # What the image needs for that command.
    tool: str | None = None

    @property
    def image(self) -> str:
        return f"longrein-{self.tool or self.base_image.partition(':')[0]}"

    @property
    def build(self) -> str:
        """A command that makes the image: the base, with what every box needs."""
        steps = [f"FROM {self.base_image}", "RUN apt-get update && apt-get install -y git python3 ripgrep"]
        if self.tool:
            steps.append(f"RUN {'npm install -g' if self.host == 'npm' else 'pip install'} {self.tool}")
        return f"printf '%s\\n' {' '.join(f'{step!r}' for step in steps)} | docker build -t {self.image} -"

    def comment(self) -> str:
        """Lines for config.toml. They are left switched off, because each needs the user's trust."""
        lines = []
        if self.setup:
            lines += [
                "To install the dependencies once, before the agent starts offline:",
                f"setup = {json.dumps(self.setup)}",
            ]
            lines += [f'setup_hosts = ["{self.host}"]', ""]
        lines += ["For a container box (the way on macOS), build an image and name it:", f"  {self.build}"]
        return "".join(f"# {line}\n" if line else "\n" for line in [*lines, f'image = "{self.image}"'])


_VENV = "python3 -m venv .venv && .venv/bin/pip install"
# The first file that the project has decides.
_BY_FILE = {
    "uv.lock": Proposal("python:3", "uv sync --frozen", "pypi", "uv"),
    "poetry.lock": Proposal("python:3", "POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install", "pypi", "poetry"),
    "requirements.txt": Proposal("python:3", f"{_VENV} -r requirements.txt pytest", "pypi"),
    "package-lock.json": Proposal("node:lts", "npm ci", "npm"),
    "pnpm-lock.yaml": Proposal("node:lts", "pnpm install --frozen-lockfile", "npm", "pnpm"),
    "yarn.lock": Proposal("node:lts", "yarn install --frozen-lockfile", "npm"),
    "Cargo.toml": Proposal("rust:1"),
    "go.mod": Proposal("golang:1"),
    "pyproject.toml": Proposal("python:3", f"{_VENV} -e . pytest", "pypi"),
    "setup.py": Proposal("python:3", f"{_VENV} -e . pytest", "pypi"),
    "package.json": Proposal("node:lts", "npm install --no-package-lock", "npm"),
}


def propose(root: Path) -> Proposal:
    return next((found for name, found in _BY_FILE.items() if (root / name).is_file()), Proposal("python:3"))
