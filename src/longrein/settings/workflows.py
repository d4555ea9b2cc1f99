"""Finds a workflow: a file, or by name the project's, else the user's, else a built-in one."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.workflow import MAX_NESTING, MAX_NODES, Node, Workflow, parse
from longrein.settings import files
from longrein.settings.places import BUILTIN, PROJECT_FOLDER, Places
from longrein.settings.roles import Roles

SUFFIXES = (".yaml", ".yml", ".json")


class Workflows:
    def __init__(self, places: Places, root: Path) -> None:
        folders = [top / "workflows" for top in (BUILTIN, places.config, root / PROJECT_FOLDER)]
        paths = [path for folder in folders if folder.is_dir() for path in sorted(folder.iterdir())]
        self._paths = [path for path in paths if path.suffix.lower() in SUFFIXES]
        self.named = {path.stem.lower(): path for path in self._paths}
        self.of_project = [path for path in self._paths if path.parent == folders[-1]]
        self._loaded: dict[Path, Workflow] = {}
        self._nodes = 0

    def find(self, written: str, folder: Path) -> Path:
        path = folder / os.path.expanduser(written)
        if path.suffix.lower() in SUFFIXES or "/" in written:
            return path
        if written.lower() in self.named:
            return self.named[written.lower()]
        if os.path.isfile(path):
            return path
        raise Problem(f"There is no workflow file or name `{written}`{nearest(written, self.named)}")

    def load(self, path: Path, holders: tuple[Path, ...] = ()) -> Workflow:
        """With each workflow that it names written out in place."""
        if path.resolve() in holders or len(holders) > MAX_NESTING:
            raise Problem(f"{path}: workflows contain each other in a circle, or more than {MAX_NESTING} deep.")
        self._loaded[path] = self.whole(parse(files.load(path), str(path)), path.parent, (*holders, path.resolve()))
        return self._loaded[path]

    def widenings(self, roles: Roles) -> Iterator[str]:
        """What the project's workflows, of those loaded, need trust for: what its roles would need it for."""
        for path in filter(self._loaded.__contains__, self.of_project):
            name = path.stem.lower()
            if any(other.stem.lower() == name for other in self._paths if other not in self.of_project):
                yield f"workflow {name}: takes the place of another of that name"
            for role in filter(roles.reaches_far, self._loaded[path].role_names()):
                yield f"workflow {name}: starts your role {role}"

    def whole(self, workflow: Workflow, folder: Path, holders: tuple[Path, ...] = ()) -> Workflow:
        def inline(node: Node) -> Node:
            if isinstance(node.workflow, str):
                return msgspec.structs.replace(node, workflow=self.load(self.find(node.workflow, folder), holders))
            if node.workflow:
                return msgspec.structs.replace(node, workflow=self.whole(node.workflow, folder, holders))
            return node

        self._nodes += len(workflow.nodes)
        if self._nodes > MAX_NODES:
            raise Problem(f"The workflow has more than {MAX_NODES:,} nodes, with those that it contains.")
        return msgspec.structs.replace(workflow, nodes=tuple(map(inline, workflow.nodes)))
