"""Sorts the files that are no part of a project's source into those that a box needs and those that it does not."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from longrein.core.scope import matcher

DEPENDENCIES = frozenset({"node_modules", ".venv", "venv", ".tox", ".nox", "__pypackages__", "bower_components"})
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".coverage"})
# Never source, whether or not the project thought to ignore them.
SCRATCH = DEPENDENCIES | CACHES

# These are carried only where git ignores them: elsewhere a `build` folder may well be source.
_BUILD_FOLDERS = "vendor deps target build _build dist out lib .next .gradle .yarn *.egg-info *.dist-info generated"
_BUILD_FILES = """*.so *.so.* *.pyd *.dylib *.dll *.node *.wasm *.a *.o *.jar .pnp.*
    _version.py version.py __version__.py _version.pyi _version_meson.py version.h *_pb2.py *_pb2_grpc.py"""
_build_folder, _build_file = (
    re.compile("|".join(map(fnmatch.translate, names.split()))).match for names in (_BUILD_FOLDERS, _BUILD_FILES)
)


def is_dependency(root: Path, folder: str) -> bool:
    return Path(folder).name in DEPENDENCIES or (root / folder / "pyvenv.cfg").is_file()


def split_untracked(paths: list[str]) -> tuple[list[str], set[str]]:
    """Untracked files that are the user's work, and the dependency folders and caches among the rest."""
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in paths if path.endswith("/pyvenv.cfg"))
    work, scratch = [], set(environments)
    for path in paths:
        parts = path.split("/")
        depth = next((depth for depth, part in enumerate(parts, 1) if part in SCRATCH), 0)
        if path.startswith(environments):
            continue
        if depth:
            scratch.add("/".join(parts[:depth]) + "/" * (depth < len(parts)))
        else:
            work.append(path)
    return work, scratch


def carried(root: Path, ignored: Iterable[str], include: tuple[str, ...]) -> Iterator[str]:
    """Those of the ignored paths that go into the box. A folder ends in `/`."""
    paths = set(ignored)
    # A folder that ignores its own contents, as a virtualenv does, is listed by git piece by piece.
    whole = tuple(path.removesuffix(".gitignore") for path in paths if path.endswith("/.gitignore"))
    whole = tuple(folder for folder in whole if is_dependency(root, folder) or _build_folder(Path(folder).name))
    included = matcher(include)
    for path in sorted({path for path in paths if not path.startswith(whole)}.union(whole)):
        name = path.rstrip("/").rpartition("/")[2]
        if not path.endswith("/"):
            if name in DEPENDENCIES or _build_file(name) or included(path):
                yield path
        elif name in CACHES:
            continue
        elif is_dependency(root, path) or _build_folder(name) or included(path):
            yield path
        elif include:
            yield from filter(included, files_under(root, path))


def files_under(root: Path, folder: str) -> Iterator[str]:
    """A folder that the user may not read counts as empty. A build in a container leaves such folders behind."""
    for entry in os.scandir(root / folder) if os.access(root / folder, os.R_OK | os.X_OK) else ():
        if entry.is_dir(follow_symlinks=False):
            yield from files_under(root, f"{folder}{entry.name}/")
        else:
            yield folder + entry.name
