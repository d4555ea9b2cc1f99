"""Finds a role by name: the project's, else the user's, else the built-in one."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.role import Role, closure, inherit, widenings
from longrein.settings import files
from longrein.settings.places import BUILTIN, PROJECT_FOLDER, Places

DEFAULT_ROLE = "builder"
ORIGINS = ("project", "user", "built in")
PROJECT, USER = 0, 1


class Roles:
    def __init__(self, places: Places, root: Path) -> None:
        self._layers = [_role_files(folder / "roles") for folder in (root / PROJECT_FOLDER, places.config, BUILTIN)]
        self._root = root
        self._loaded: dict[Path, Role] = {}

    def names(self) -> list[str]:
        return sorted({name for layer in self._layers for name in layer})

    def origin(self, name: str) -> str:
        return ORIGINS[self._find(name.lower(), PROJECT)[0]]

    def get(self, name: str) -> Role:
        return self._load(name.lower(), PROJECT, ())

    def closure(self, names: Iterable[str]) -> dict[str, Role]:
        return closure(names, self.get)

    def widenings(self, name: str, checks: tuple[str, ...] = ()) -> list[str]:
        """How a project's role reaches further than the user's own of that name, or else than the default one."""
        name = name.lower()
        if name not in self._layers[PROJECT]:
            return []
        own = name if any(name in layer for layer in self._layers[USER:]) else DEFAULT_ROLE
        role, ceiling = self.get(name), self._load(own, USER, ())
        # A role's checks take the place of those in the user's config.
        displaced = role.checks and not ceiling.checks
        return widenings(role, msgspec.structs.replace(ceiling, checks=checks) if displaced else ceiling)

    def reaches_far(self, name: str) -> bool:
        """Whether the user has a role of this name that reaches further than the default one."""
        mine = name in self._layers[USER]
        return mine and bool(widenings(self._load(name, USER, ()), self._load(DEFAULT_ROLE, USER, ())))

    def _find(self, name: str, first: int) -> tuple[int, Path]:
        for layer in range(first, len(self._layers)):
            if path := self._layers[layer].get(name):
                return layer, path
        raise Problem(f"There is no role `{name}` (`longrein roles` lists them){nearest(name, self.names())}")

    def _load(self, name: str, first: int, heirs: tuple[Path, ...]) -> Role:
        layer, path = self._find(name, first)
        if path in heirs:
            raise Problem(f"{path}: roles extend each other in a circle.")
        if path not in self._loaded:
            written = files.load(path)
            parent = None
            if extends := str(written.get("extends") or "").lower():
                # A role never builds on a less trusted one; extending its own name means the one that it shadows.
                parent = self._load(extends, layer + (extends == name), (*heirs, path))
            self._loaded[path] = role = inherit(name, written, parent, str(path))
            for glob in role.hide:
                if glob.startswith(f"{self._root}/") and not os.path.lexists(self._root / self._root.parts[1]):
                    raise Problem(f"{path}: `{glob}` would hide nothing; write it from the top of the project.")
        return self._loaded[path]


def _role_files(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.iterdir()) if folder.is_dir() else []
    return {
        path.stem.lower(): path for path in paths if path.suffix.lower() in (".yaml", ".yml") and path.name[0] != "."
    }
