"""A private, writable copy of a tree, laid out for a box to mount at the checkout's own path."""

import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from longrein.core.contract import Snapshot
from longrein.core.scope import Scope
from longrein.environment import bases, ignored, locks
from longrein.environment.box.spec import Mount, Overlay
from longrein.environment.scanner import Scanner
from longrein.trees.disk import put, remove_folder
from longrein.trees.git import EMPTY_TREE
from longrein.trees.objects import Change, Item, Objects

# Builds often start by removing their output folder, which a mount point forbids. So a small one is copied.
MAX_COPIED_FILES = 2000
MAX_COPIED_BYTES = 64 * 2**20
# Generated files that no build tool compares times with.
_METADATA = (".egg-info/", ".dist-info/", ".py")


class Capture(NamedTuple):
    """`tree` has the permitted changes only. Each of the others comes with the reason, and is still to be undone."""

    tree: str
    changed: list[Change]
    refused: list[tuple[Change, str]]


class Prepared(NamedTuple):
    """What a set-up command made: `paths` below `root`. A folder ends in `/`."""

    root: Path
    paths: tuple[str, ...]

    def programs(self) -> list[str]:
        """The folders that belong on the PATH, outermost first."""
        found = [f"{path}bin" for path in self.paths if os.path.lexists(self.root / path / "pyvenv.cfg")]
        found += [f"{path}.bin" for path in self.paths if Path(path).name == "node_modules"]
        return sorted(found, key=lambda folder: folder.count("/"))


class Workspace:
    """Every method blocks."""

    def __init__(
        self,
        boxes: Path,
        objects: Objects,
        snapshot: Snapshot,
        tree: str,
        scope: Scope,
        *,
        overlays: bool,
        whole: bool,
        prepared: Prepared | None = None,
    ) -> None:
        """With `whole`, the workspace also has the files of the tree that the scope hides."""
        self.objects, self.snapshot, self.scope, self.tree = objects, snapshot, scope, tree
        self.visible = tree if whole else objects.visible(tree, scope)
        self._in_use = ExitStack()
        with locks.held(boxes, shared=True):
            self.folder = Path(tempfile.mkdtemp(dir=boxes))
            self._in_use.enter_context(locks.held(self.folder))
        self._in_use.callback(remove_folder, self.folder)
        try:
            self.layer = self._made("layer")
            base = bases.near(objects, self.visible, self._in_use) if overlays else None
            self._lower = base.name if base else EMPTY_TREE
            self.mounts: list[Mount | Overlay] = [
                Overlay(base, self.layer, self._made("work"), snapshot.root)
                if base
                else Mount(self.layer, snapshot.root, writable=True)
            ]
            self._made_by_setup = made = prepared.paths if prepared else ()
            if prepared:
                self._in_use.enter_context(locks.held(prepared.root.parent, shared=True))
                for path in made:
                    self._carry(prepared.root, path, overlays)
            for path in snapshot.carried:
                if not any(f"{path}/".startswith(f"{own.rstrip('/')}/") or own.startswith(path) for own in made):
                    self._carry(Path(snapshot.root), path, overlays)
            self._fill(base)
        except BaseException:
            self.close()
            raise
        self._scanner: Scanner | None = None

    def capture(self) -> Capture:
        """What has changed since the last capture."""
        objects = self.objects
        if not self._scanner:
            excludes = [
                *self.snapshot.excludes,
                "*.egg-info/",
                *(f"/{path}" for path in self.snapshot.carried if path[-1] == "/"),
                *(f"/{path}" for path in self._made_by_setup),
            ]
            self._scanner = Scanner(objects, str(self.layer), self._lower, self.visible, self.snapshot.tree, excludes)
        changes = list(objects.changes(self.visible, self._scanner.scan()))
        reasons = {change.path: self.scope.why_not_write(change.path) for change in changes}
        for path, trouble in self._scanner.unrecordable.items():
            reasons = {other: reason for other, reason in reasons.items() if not other.startswith(f"{path}/")}
            if path not in reasons:
                changes.append(Change(path, objects.find(self.visible, path), None))
            reasons[path] = f"it cannot be recorded: {trouble}"
        changes = [change for change in changes if change.path in reasons]
        if changes:
            self._refuse_collisions(reasons)
        permitted = [change for change in changes if not reasons[change.path]]
        if files := {change.path: change.new for change in permitted}:
            same = self.tree == self.visible
            self.visible = objects.edit(self.visible, files)
            self.tree = self.visible if same else objects.edit(self.tree, files)
        return Capture(self.tree, permitted, [(change, why) for change in changes if (why := reasons[change.path])])

    def close(self) -> None:
        self._in_use.close()

    def _refuse_collisions(self, reasons: dict[str, str | None]) -> None:
        """A new file must not take the place of a folder that holds something kept, nor the other way round."""
        kept = {*self.objects.unreadable(self.tree, self.scope, ""), *(path for path, why in reasons.items() if why)}
        folders = {folder for path in kept for folder in _ancestors(path)}
        for path, why in reasons.items():
            if not why and (path in folders or not kept.isdisjoint(_ancestors(path))):
                reasons[path] = "it would replace something that this task may not change"

    def _fill(self, base: Path | None) -> None:
        """Writes into the layer all that differs from the checkout beneath it."""
        files = {change.path: change.new for change in self.objects.changes(self._lower, self.visible)}
        if base:
            files |= self._touched_since(base.stat().st_mtime)
        for path, item in files.items():
            if item:
                put(self.objects, self.layer / path, item)
        for path in (path for path, item in files.items() if not item):
            # Marking the topmost missing folder hides the names of all that it held.
            gone = next((p for p in (*_ancestors(path), path) if not self.objects.find(self.visible, p)), None)
            if not gone or not self._reachable(gone):
                continue
            if not os.path.lexists(mark := self.layer / gone):
                mark.parent.mkdir(parents=True, exist_ok=True)
                os.mknod(mark, stat.S_IFCHR, 0)
            elif mark.is_dir() and not mark.is_symlink():
                os.setxattr(mark, "user.overlay.opaque", b"y")
        if self.snapshot.folder and self._reachable(f"{self.snapshot.folder}/."):
            with suppress(FileExistsError, NotADirectoryError):
                (self.layer / self.snapshot.folder).mkdir(parents=True)

    def _touched_since(self, checked_out: float) -> Iterator[tuple[str, Item]]:
        """A build product may have been made from another version of such a file, so ours must look newer than it."""
        root = Path(self.snapshot.root)
        if all(ignored.is_dependency(root, path) or path.endswith(_METADATA) for path in self.snapshot.carried):
            return
        for path, item in self.objects.files(self.visible):
            with suppress(OSError):
                if os.lstat(f"{root}/{path}").st_ctime >= checked_out:
                    yield path, item

    def _carry(self, root: Path, path: str, overlays: bool) -> None:
        """Brings in one ignored file or folder, copy-on-write."""
        name = path.rstrip("/")
        source, target = root / name, self.layer / name
        if not self.scope.readable(path) or not os.path.lexists(source):
            return
        if not self._reachable(name) or self.objects.find(self.visible, name):
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        files = self._to_copy(root, path) if path.endswith("/") else [path]
        if files is not None:
            for file in filter(self.scope.readable, files):
                (self.layer / file).parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileNotFoundError, PermissionError, shutil.SpecialFileError):
                    shutil.copy2(root / file, self.layer / file, follow_symlinks=False)
        elif overlays:
            target.mkdir()
            upper, work = (self._made(f"{part}-{len(self.mounts)}") for part in ("layer", "work"))
            self.mounts.append(Overlay(source, upper, work, f"{self.snapshot.root}/{name}"))
        else:
            subprocess.run(["cp", "-pPR", source, target], check=True, capture_output=True)

    def _to_copy(self, root: Path, folder: str) -> list[str] | None:
        """The files of a folder that is copied one by one, or None for one that is taken whole."""
        if any(glob.lstrip("/").startswith(folder) for glob in self.scope.hide):
            return list(ignored.files_under(root, folder))
        if ignored.is_dependency(root, folder):
            return None
        files = list(islice(ignored.files_under(root, folder), MAX_COPIED_FILES))
        small = len(files) < MAX_COPIED_FILES and sum((root / f).lstat().st_size for f in files) < MAX_COPIED_BYTES
        return files if small else None

    def _reachable(self, path: str) -> bool:
        """False if the tree has a file or a link where `path` needs a folder: the host must not write through it."""
        items = (self.objects.find(self.visible, folder) for folder in _ancestors(path))
        return all(item is None or stat.S_ISDIR(item.mode) for item in items)

    def _made(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name


def sweep(boxes: Path) -> None:
    """Removes the workspaces whose process has died."""
    with locks.held(boxes):
        for folder in boxes.iterdir():
            bases.discard(folder)


def _ancestors(path: str) -> list[str]:
    return [path[:end] for end, letter in enumerate(path) if letter == "/"]
