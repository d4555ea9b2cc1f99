"""Frozen checkouts, shared by all the workspaces that lie over them. They are only a cache."""

import os
import tempfile
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

from longrein.environment import locks
from longrein.trees.disk import remove_folder
from longrein.trees.git import Git, draft_folder
from longrein.trees.objects import Objects

# Writing this many files into a workspace's own layer is still quicker than a new checkout of a large project.
MAX_DISTANCE = 1000
KEPT = 3
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def near(objects: Objects, tree: str, in_use: ExitStack) -> Path:
    """A checkout of a tree close to this one, named by its id, and safe from removal until `in_use` closes."""
    # A checkout is not flushed to the disk, so a power cut may leave it with empty files: each boot has its own.
    folder = objects.project / "bases" / BOOT_ID.read_text().strip()
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        for earlier in set(folder.parent.iterdir()) - {folder}:
            remove_folder(earlier)
    with locks.held(folder):
        bases = sorted(folder.iterdir(), key=lambda base: base.stat().st_mtime, reverse=True)
        distances = {base: sum(1 for _ in islice(objects.changes(base.name, tree), MAX_DISTANCE)) for base in bases}
        base = min(distances, key=distances.__getitem__, default=None)
        if base is None or distances[base] == MAX_DISTANCE:
            base = _check_out(objects, tree, folder / tree)
            for old in bases[KEPT - 1 :]:
                discard(old)
        in_use.enter_context(locks.held(base, shared=True))
        return base


def discard(folder: Path) -> None:
    """Removes a base or a workspace, unless it is in use."""
    with suppress(BlockingIOError, FileNotFoundError), locks.held(folder, wait=False):
        # Renamed first: half a base must never be taken for a whole one.
        bin = Path(tempfile.mkdtemp(prefix="discarded-", dir=folder.parent.parent))
        folder.rename(bin / "folder")
        remove_folder(bin)


def _check_out(objects: Objects, tree: str, base: Path) -> Path:
    with draft_folder(objects.project) as scratch:
        draft = Path(scratch, "base")
        draft.mkdir()
        with Git.own(objects.project, draft).with_new_index(objects.project) as (git, _):
            git("read-tree", "--reset", "-u", tree, config={"checkout.workers": str(os.cpu_count() or 1)})
        return draft.rename(base)
