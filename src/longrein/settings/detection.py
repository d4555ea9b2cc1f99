"""Works out a project's checks from its own files."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import msgspec

_PYTEST_SECTION = re.compile(r"^\[(tool[.:])?pytest", re.MULTILINE)
_PYTEST_FILES = ("conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py", "test*/*_test.py")


def checks(root: Path, folder: str) -> list[str]:
    """Those of the nearest folder that has any, as commands to run from `folder`."""
    parts = Path(folder).parts
    for up in range(len(parts) + 1):
        if found := list(_in(root.joinpath(*parts[: len(parts) - up]))):
            return [f"cd {shlex.quote('../' * up)} && {command}" if up else command for command in found]
    return []


def _in(folder: Path) -> Iterator[str]:
    found = False
    for command, applies in (
        ("pytest -q", _uses_pytest(folder)),
        ("npm test", _has_npm_test(folder)),
        ("cargo test --offline", (folder / "Cargo.toml").is_file()),
        ("go test ./...", (folder / "go.mod").is_file()),
    ):
        if applies:
            found = True
            yield command
    # A Makefile's target most often runs one of the above, along with things that need a network.
    if not found and (target := re.search(r"^(test|check)\s*:(?!=)", _text(folder / "Makefile"), re.MULTILINE)):
        yield f"make {target[1]}"


def _uses_pytest(folder: Path) -> bool:
    configs = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
    configured = any(_PYTEST_SECTION.search(_text(folder / name)) for name in configs)
    return configured or any(next(folder.glob(pattern), None) for pattern in _PYTEST_FILES)


def _has_npm_test(folder: Path) -> bool:
    try:
        script = msgspec.json.decode(_text(folder / "package.json"))["scripts"]["test"]
    except msgspec.DecodeError, KeyError, TypeError:
        return False
    return "no test specified" not in str(script)


def _text(path: Path) -> str:
    return path.read_text("utf-8-sig", "replace") if path.is_file() else ""
