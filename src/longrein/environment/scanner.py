"""Finds the tree that a workspace holds now, by reading its writable layer as plain bytes.

The box may be changing those files while they are read, so nothing here follows a link or trusts a name twice.
"""

import errno
import os
import re
import stat
import time
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from pathspec import GitIgnoreSpec

from longrein.environment.ignored import SCRATCH
from longrein.trees.git import EMPTY_TREE
from longrein.trees.objects import EXECUTABLE, FILE, FOLDER, SYMLINK, Item, Objects, subtree

# The largest file that common forges accept.
MAX_FILE_BYTES = 100 * 2**20
MAX_DEPTH = 100
# A file can change twice within one tick of the file system's clock, so a time this fresh proves nothing.
TICK_NS, COARSE_TICK_NS = 20_000_000, 2_000_000_000
_OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_STAMP = attrgetter("st_ino", "st_size", "st_ctime_ns", "st_mode")

Stamp = tuple[int, ...] | None
# The base's ignore files that bear on a folder, nearest first, each with the folder that it is in.
Rules = tuple[tuple[str, GitIgnoreSpec], ...]


@dataclass
class _Folder:
    """What the last scan saw of one folder."""

    path: str
    tracked: str
    rules: Rules
    ignored: bool = False
    stamp: Stamp = None
    opaque: bool = False
    names: list[str] = field(default_factory=list)
    scratch: set[str] = field(default_factory=set)
    lower: str = EMPTY_TREE
    # The names whose items stand for as long as their stamps do.
    known: dict[str, tuple[Stamp, Item]] = field(default_factory=dict)
    folders: dict[str, _Folder] = field(default_factory=dict)
    seen: dict[str, Item | None] | None = None
    tree: str = EMPTY_TREE


class Scanner:
    def __init__(self, objects: Objects, layer: str, lower: str, start: str, base: str, excludes: list[str]) -> None:
        """`layer` lies over the tree `lower`. Paths that `base` ignores are scratch, unless `start` has them."""
        self._objects, self._layer, self._lower, self._base = objects, layer, lower, base
        self._root = _Folder("", start, self._rules("", (("", _spec(excludes)),)))
        self._began = 0
        self.unrecordable: dict[str, str] = {}

    def scan(self) -> str:
        """Afterwards `unrecordable` has each path that could not be taken in, with the reason."""
        self._began, self.unrecordable = time.time_ns(), {}
        fd = os.open(self._layer, _OPEN)
        try:
            return self._tree(fd, os.fstat(fd), self._root, self._lower)
        finally:
            os.close(fd)

    def _tree(self, fd: int, status: os.stat_result, folder: _Folder, lower: str) -> str:
        stamp = self._stamp(status)
        if stamp is None or stamp != folder.stamp:
            self._list(fd, folder)
            folder.stamp = stamp
        if folder.opaque:
            lower = EMPTY_TREE
        if lower != folder.lower:
            folder.lower, folder.known, folder.seen = lower, {}, None
        items: dict[str, Item | None] = {}
        for name in folder.names:
            try:
                status, known = os.stat(name, dir_fd=fd, follow_symlinks=False), folder.known.get(name)
                items[name] = known[1] if known and known[0] == _STAMP(status) else self._item(fd, name, status, folder)
            except FileNotFoundError:
                folder.stamp = None
            except OSError as error:
                self.unrecordable[folder.path + name] = error.strerror or str(error)
        if folder.seen != items:
            covered = dict.fromkeys(folder.scratch.intersection(self._objects.items(lower)))
            folder.seen, folder.tree = items, self._objects.build(lower, covered | items)
        return folder.tree

    def _list(self, fd: int, folder: _Folder) -> None:
        tracked = self._objects.items(folder.tracked)
        folder.names, folder.scratch, folder.seen = [], set(), None
        with os.scandir(fd) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if entry.name not in tracked and self._ignored(folder, entry.name, is_folder):
                    folder.scratch.add(entry.name)
                else:
                    folder.names.append(entry.name)
        folder.opaque = False
        if self._lower != EMPTY_TREE:
            with suppress(OSError):
                folder.opaque = os.getxattr(fd, "user.overlay.opaque") == b"y"

    def _item(self, parent: int, name: str, status: os.stat_result, folder: _Folder) -> Item | None:
        if stat.S_ISDIR(status.st_mode):
            if folder.path.count("/") > MAX_DEPTH:
                raise OSError(errno.ELOOP, f"it is more than {MAX_DEPTH} folders deep")
            inner = folder.folders.get(name) or self._enter(folder, name)
            beneath = subtree(self._objects.items(folder.lower).get(name))
            fd = os.open(name, _OPEN | os.O_DIRECTORY, dir_fd=parent)
            try:
                item = Item(FOLDER, self._tree(fd, status, inner, beneath))
            finally:
                os.close(fd)
            # A folder's stamp vouches only for its list. That is enough for the many that a build fills with scratch.
            if inner.names:
                return item
        elif stat.S_ISLNK(status.st_mode):
            item = Item(SYMLINK, self._objects.store(os.readlink(os.fsencode(name), dir_fd=parent)))
        elif stat.S_ISREG(status.st_mode):
            if status.st_size > MAX_FILE_BYTES:
                raise OSError(errno.EFBIG, f"it is larger than {MAX_FILE_BYTES // 2**20} MB")
            with open(os.open(name, _OPEN, dir_fd=parent), "rb") as file:
                data = file.read(status.st_size) or b""
            item = Item(EXECUTABLE if status.st_mode & stat.S_IXUSR else FILE, self._objects.store(data))
        else:
            return None  # The overlay's mark for a deleted file; or a socket or a pipe, which git cannot hold.
        folder.known[name] = (self._stamp(status), item)
        return item

    def _enter(self, parent: _Folder, name: str) -> _Folder:
        path = f"{parent.path}{name}/"
        tracked = subtree(self._objects.items(parent.tracked).get(name))
        # A tracked package is source, even if it is called `venv`.
        ignored = self._ignored(parent, name, True) and not (
            name in SCRATCH and "__init__.py" in self._objects.items(tracked)
        )
        parent.folders[name] = _Folder(path, tracked, self._rules(path, parent.rules), ignored)
        return parent.folders[name]

    def _rules(self, path: str, outer: Rules) -> Rules:
        text = self._objects.text(self._base, f"{path}.gitignore")
        return ((path, _spec(text.splitlines())), *outer) if text else outer

    def _ignored(self, folder: _Folder, name: str, is_folder: bool) -> bool:
        if folder.ignored or name in SCRATCH or name.lower() == ".git":
            return True
        path = folder.path + name + "/" * is_folder
        for prefix, spec in folder.rules:
            verdict = spec.check_file(path.removeprefix(prefix)).include
            if verdict is not None:
                return verdict
        return False

    def _stamp(self, status: os.stat_result) -> Stamp:
        tick = TICK_NS if status.st_ctime_ns % 1_000_000_000 else COARSE_TICK_NS
        return None if status.st_ctime_ns > self._began - tick else _STAMP(status)


def _spec(lines: list[str]) -> GitIgnoreSpec:
    patterns: list[Any] = []
    for line in lines:
        with suppress(ValueError, re.error):  # Git, too, passes over a pattern that it cannot read.
            patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")
