"""Reads, builds, compares and merges trees in a project's object store. Each costs what differs, not what exists."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType, Option

from longrein.core.errors import Fault
from longrein.core.scope import Scope
from longrein.trees.git import EMPTY_TREE, Git, own_store

FILE, EXECUTABLE, SYMLINK, FOLDER = 0o100644, 0o100755, 0o120000, 0o040000
CACHED_TREES = 20_000
# Above this many files, one run of git beats comparing them one by one.
MANY_FILES = 50

# A checkpoint is acknowledged in the ledger, so its objects must be on the disk first.
pygit2.option(Option.ENABLE_FSYNC_GITDIR, True)


class Item(NamedTuple):
    mode: int
    id: str


class Change(NamedTuple):
    path: str
    old: Item | None
    new: Item | None


class Merged(NamedTuple):
    tree: str | None
    conflicts: tuple[str, ...]


def printable(path: str) -> str:
    """A file's name may be any bytes; a record holds only text."""
    return os.fsencode(path).decode(errors="backslashreplace")


class Objects:
    def __init__(self, project: Path) -> None:
        self.project = project
        self._repository = pygit2.Repository(str(own_store(project)))
        # In a fleet, this fetches a tree that another machine made.
        self.on_missing: Callable[[str], None] = lambda _: None
        self.items = lru_cache(CACHED_TREES)(self._items)
        self.unreadable = lru_cache(CACHED_TREES)(self._unreadable)

    @staticmethod
    @cache
    def of(project: Path) -> Objects:
        return Objects(project)

    def has(self, id: str) -> bool:
        return id == EMPTY_TREE or id in self._repository

    def read(self, id: str) -> bytes:
        return self._object(id).read_raw()

    def store(self, data: bytes) -> str:
        return str(self._repository.create_blob(data))

    def find(self, tree: str, path: str) -> Item | None:
        item: Item | None = Item(FOLDER, tree)
        for name in path.split("/"):
            item = self.items(item.id).get(name) if item and item.mode == FOLDER else None
        return item

    def text(self, tree: str, path: str) -> str | None:
        item = self.find(tree, path)
        return self.read(item.id).decode("utf-8-sig", "replace") if item and item.mode in (FILE, EXECUTABLE) else None

    def build(self, tree: str, names: Mapping[str, Item | None]) -> str:
        """`tree` with these of its own entries replaced or removed."""
        before = self.items(tree)
        items = {name: item for name, item in {**before, **names}.items() if item and item != (FOLDER, EMPTY_TREE)}
        if items == before:
            return tree
        # Git sorts a folder as if its name ended in a slash.
        order = sorted(items, key=lambda name: os.fsencode(name + "/" * (items[name].mode == FOLDER)))
        rows = (b"%o %s\0%s" % (items[name].mode, os.fsencode(name), bytes.fromhex(items[name].id)) for name in order)
        return str(self._repository.odb.write(ObjectType.TREE, b"".join(rows)))

    def edit(self, tree: str, files: Mapping[str, Item | None]) -> str:
        """`tree` with the files at these paths replaced or removed."""
        names: dict[str, Item | None] = {}
        below: dict[str, dict[str, Item | None]] = {}
        for path, item in files.items():
            name, slash, rest = path.partition("/")
            if slash:
                below.setdefault(name, {})[rest] = item
            else:
                names[name] = item
        for name, inside in below.items():
            if not names.get(name):
                names[name] = Item(FOLDER, self.edit(subtree(self.items(tree).get(name)), inside))
        return self.build(tree, names)

    def changes(self, old: str, new: str, prefix: str = "") -> Iterator[Change]:
        """The files that differ. Where a file and a folder swap places, the removal comes first."""
        if old == new:
            return
        before, after = self.items(old), self.items(new)
        for name in sorted({name for name, _ in before.items() ^ after.items()}):
            was, now = before.get(name), after.get(name)
            change = Change(prefix + name, _file(was), _file(now))
            if change.old:
                yield change
            yield from self.changes(subtree(was), subtree(now), f"{prefix}{name}/")
            if change.new and not change.old:
                yield change

    def files(self, tree: str, prefix: str = "") -> list[tuple[str, Item]]:
        return [(path, item) for path, _, item in self.changes(EMPTY_TREE, tree, prefix) if item]

    def paths(self, old: str, new: str) -> tuple[str, ...]:
        return tuple(printable(change.path) for change in self.changes(old, new))

    def visible(self, tree: str, scope: Scope) -> str:
        """`tree` without what the scope may not read."""
        return self.edit(tree, dict.fromkeys(self.unreadable(tree, scope, "")))

    def diff(self, old: str, new: str) -> bytes:
        """A patch for reading; `git apply` takes it unless binary files changed."""
        changes = list(self.changes(old, new))
        plain = all(c.old and c.new and c.old.mode == c.new.mode == FILE and c.path.isascii() for c in changes)
        if len(changes) > MANY_FILES or not plain:
            return Git.own(self.project)("diff-tree", "-p", "--no-renames", old, new)
        sides = ((path, self.read(was.id), self.read(now.id)) for path, was, now in changes if was and now)
        return b"".join(pygit2.Patch.create_from(was, now, path, path).data for path, was, now in sides)

    def merge(self, base: str, ours: str, theirs: str) -> Merged:
        """A three-way merge, line by line."""
        if len({base, ours, theirs}) < 3:
            return Merged(theirs if base == ours else ours, ())
        ancestor, left, right = (self._object(tree).peel(pygit2.Tree) for tree in (base, ours, theirs))
        index = self._repository.merge_trees(ancestor, left, right)
        if index.conflicts:
            return Merged(None, tuple(sorted({side.path for sides in index.conflicts for side in sides if side})))
        return Merged(str(index.write_tree(self._repository)), ())

    def _items(self, tree: str) -> dict[str, Item]:
        entries = () if tree == EMPTY_TREE else self._object(tree).peel(pygit2.Tree)
        return {os.fsdecode(entry.raw_name or b""): Item(int(entry.filemode), str(entry.id)) for entry in entries}

    def _unreadable(self, tree: str, scope: Scope, prefix: str) -> tuple[str, ...]:
        found: list[str] = []
        for name, item in self.items(tree).items():
            if item.mode == FOLDER:
                found += self.unreadable(item.id, scope, f"{prefix}{name}/")
            elif not scope.readable(prefix + name):
                found.append(prefix + name)
        return tuple(found)

    def _object(self, id: str) -> pygit2.Object:
        if id == EMPTY_TREE:
            self._repository.odb.write(ObjectType.TREE, b"")
        if (found := self._repository.get(id)) is None:
            self.on_missing(id)
            found = self._repository.get(id)
        if found is None:
            raise Fault(f"Object {id} is missing from {self.project}.")
        return found


def subtree(item: Item | None) -> str:
    return item.id if item and item.mode == FOLDER else EMPTY_TREE


def _file(item: Item | None) -> Item | None:
    return item if item and item.mode != FOLDER else None
