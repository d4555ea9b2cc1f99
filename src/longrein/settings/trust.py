"""What a project's own files ask for beyond the user's settings, and whether the user has agreed to it."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from longrein.core.config import Config
from longrein.core.errors import Problem
from longrein.settings.config import project_settings
from longrein.settings.places import Places
from longrein.settings.roles import Roles


def requests(config: Config, root: Path, roles: Roles, names: Iterable[str]) -> list[str]:
    """Each thing that the project's config and these roles would widen."""
    found = [f"config.toml: {line}" for line in project_settings(config, root).widenings(config)]
    return found + [f"role {name}: {line}" for name in names for line in roles.widenings(name, config.checks or ())]


def grant(places: Places, root: Path, lines: Iterable[str]) -> None:
    path = _record(places, root)
    path.touch(mode=0o600)
    path.write_text("\n".join(map(_digest, lines)))


def untrusted(places: Places, root: Path, lines: list[str]) -> list[str]:
    path = _record(places, root) if lines else None
    trusted = path.read_text().split() if path and path.exists() else []
    return [line for line in lines if _digest(line) not in trusted]


def require(places: Places, root: Path, lines: list[str]) -> None:
    if asked := untrusted(places, root, lines):
        raise Problem(
            f"This project's .longrein folder asks for more than you have trusted ({'; '.join(asked)}): "
            "read the list with `longrein roles trust`."
        )


def _record(places: Places, root: Path) -> Path:
    return places.project(str(root)) / "trusted"


def _digest(line: str) -> str:
    return hashlib.sha256(line.encode()).hexdigest()
