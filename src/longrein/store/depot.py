"""Trees for machines that share no disk: git packs in the store, each with only what an earlier one lacks.

A tree is in the depot before any record names it. A machine's own object store is then only a cache.
"""

import hashlib
import itertools
import os
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from typing import NamedTuple

from longrein.core.errors import Fault
from longrein.settings.places import Places
from longrein.store.database import Database
from longrein.store.postgres import Postgres
from longrein.trees.git import EMPTY_TREE, Git
from longrein.trees.objects import Objects

# The owner of snapshots, which all the tasks of a project share.
EVERYONE = ""
PART_BYTES = 8 * 2**20
# A machine with nothing fetches a whole chain, so a pack that would be deeper starts from further back.
MAX_DEPTH = 100
SNAPSHOTS_TRIED = 10


class Pack(NamedTuple):
    tree: str
    owner: str
    base: str | None
    depth: int
    sha256: str


class Depot:
    """Any thread may use it. It has a connection of its own, and takes no lock: each write can be repeated."""

    def __init__(self, places: Places, db: Database) -> None:
        self._places, self._db = places, db

    @staticmethod
    @cache
    def of(places: Places, url: str) -> Depot:
        return Depot(places, Postgres(url))

    @cached_property
    def salt(self) -> bytes:
        """Of the markers that stand for secrets. A task moves between machines, so they all have the same."""
        self._db.run("offer_salt", value=os.urandom(32))
        return bytes(self._db.run("salt")[0][0])

    def objects(self, project: str) -> Objects:
        """This machine's object store, which from now on fetches a tree that it lacks."""
        objects = Objects.of(self._places.project(project))
        objects.on_missing = partial(self.fetch, project)
        return objects

    def send(self, project: str, tree: str, owner: str = EVERYONE, near: Iterable[str] = ()) -> None:
        """Puts a tree in the depot, as its difference from the first of those `near` it that will do."""
        if tree == EMPTY_TREE or self._pack(project, tree, owner):
            return
        objects = self.objects(project)
        self.fetch(project, tree)
        others = (self._pack(project, other, owner) for other in itertools.chain(near, self._snapshots(project)))
        base = next((pack for pack in others if pack and pack.depth < MAX_DEPTH and objects.has(pack.tree)), None)
        wanted = f"{tree}\n^{base.tree}\n" if base else f"{tree}\n"
        git = Git.own(objects.project)
        data = git("pack-objects", "--quiet", "--revs", "--no-sparse", "--window=0", "--stdout", input=wanted.encode())
        sha256 = hashlib.sha256(data).hexdigest()
        for part, start in enumerate(range(0, len(data), PART_BYTES)):
            self._db.run("add_pack_part", owner=owner, sha256=sha256, part=part, data=data[start : start + PART_BYTES])
        pack = Pack(tree, owner, base.tree if base else None, base.depth + 1 if base else 0, sha256)
        self._db.run("add_pack", project=project, at=self._db.now(), **pack._asdict())

    def fetch(self, project: str, *trees: str) -> None:
        """Brings to this machine whichever of these trees it lacks and the depot has."""
        objects = self.objects(project)
        for tree in itertools.filterfalse(objects.has, trees):
            for found in self._db.run("any_pack", project=project, tree=tree):
                chain = self._chain(project, tree, Pack(*found).owner)
                # Bases first, so that a tree which is here is always whole.
                for pack in reversed(list(itertools.takewhile(lambda pack: not objects.has(pack.tree), chain))):
                    Git.own(objects.project)("index-pack", "--stdin", input=self._read(pack))

    def read_back(self, project: str, tree: str, owner: str) -> None:
        """A Fault unless the depot has every pack of the tree, with its owner's own intact."""
        for pack in self._chain(project, tree, owner):
            if pack.owner != EVERYONE:
                self._read(pack)

    def _chain(self, project: str, tree: str | None, owner: str) -> Iterator[Pack]:
        while tree and tree != EMPTY_TREE:
            if not (pack := self._pack(project, tree, owner)):
                raise Fault(f"The tree {tree} is missing from the store.")
            yield pack
            tree = pack.base

    def _pack(self, project: str, tree: str, owner: str) -> Pack | None:
        rows = self._db.run("pack_for_owner", project=project, tree=tree, owner=owner)
        return Pack(*rows[0]) if rows else None

    def _snapshots(self, project: str) -> Iterator[str]:
        yield from (tree for (tree,) in self._db.run("newest_snapshots", project=project, limit=SNAPSHOTS_TRIED))

    def _read(self, pack: Pack) -> bytes:
        parts: list[bytes] = []
        while not parts or len(parts[-1]) == PART_BYTES:
            rows = self._db.run("pack_part", owner=pack.owner, sha256=pack.sha256, part=len(parts))
            parts.append(rows[0][0] if rows else b"")
        if hashlib.sha256(data := b"".join(parts)).hexdigest() != pack.sha256:
            raise Fault(f"The store's pack of the tree {pack.tree} is damaged.")
        return data
