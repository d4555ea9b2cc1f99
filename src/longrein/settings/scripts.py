"""Finds the script that a configured command runs, which its box must have if it is to start at all."""

from collections.abc import Iterable
from pathlib import Path

# Any other file that a command names may be a key, and is mounted only if the user lists it.
SUFFIXES = (".py", ".pyz", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".jar")


def named_in(command: Iterable[str], root: str | Path) -> tuple[str, ...]:
    """Those given by an absolute path. One in the project is left to the task's scope."""
    paths = (Path(word) for word in command if word.startswith("/") and word.endswith(SUFFIXES))
    return tuple(str(path) for path in paths if path.is_file() and not path.resolve().is_relative_to(root))
