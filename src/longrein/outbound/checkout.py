"""Merges a task's work into the user's folder, when they ask for it."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from longrein.core.contract import Snapshot
from longrein.core.errors import Fault
from longrein.core.task import Task
from longrein.core.text import some
from longrein.trees.disk import put
from longrein.trees.git import Git, GitFailed
from longrein.trees.objects import SYMLINK, Change, Objects, printable


class Applied(NamedTuple):
    files: tuple[str, ...]
    # True if the branch was merged; otherwise the changes are uncommitted, beside the user's own.
    merged: bool
    # The files where the user's uncommitted work stays, although the agent had it stashed or reset.
    spared: tuple[str, ...] = ()


def apply(
    objects: Objects, task: Task, base: str, start: str, work: str, now: Snapshot, *, from_a_commit: bool
) -> Applied:
    """All or nothing: the merge is worked out in our own store before the folder is touched.

    The change is from `base` to `work`. `start` has the earlier work that the task went on from, which the
    folder may have taken already.
    """
    root = Path(now.root)
    has_start = objects.merge(base, now.tree, start).tree == now.tree
    tree, conflicts = objects.merge(start if has_start else base, now.tree, work)
    changes = list(objects.changes(now.tree, tree)) if tree else []
    # An ignored or hidden file is in no snapshot, and so in no merge.
    removed = {change.path for change in changes if not change.new}
    conflicts += tuple(path for path, old, _ in changes if not old and _in_the_way(root, path, removed))
    if conflicts:
        raise Fault(
            f"Nothing was changed: your folder and this task both changed {some(conflicts)}. "
            + (f"Resolve it with `git merge {task.branch}`." if task.branch and now.head else "See `longrein diff`."),
            "conflict",
        )
    if closed := [path for path, _, _ in changes if not os.access(_folder_of(root / path), os.W_OK)]:
        raise Fault(f"Nothing was changed: you may not write to the folder of {some(closed)}.")
    files = tuple(printable(change.path) for change in changes)
    if changes and task.commit and now.head and from_a_commit and _merge(Git(root), task):
        return Applied(files, merged=True)
    _write(objects, root, changes)
    return Applied(files, merged=False)


def _write(objects: Objects, root: Path, changes: list[Change]) -> None:
    """Every file is written in full before any takes its place, so a full disk costs the user nothing."""
    with tempfile.TemporaryDirectory(prefix=".longrein-apply-", dir=root) as drafts:
        for number, (path, old, new) in enumerate(changes):
            if new:
                put(objects, Path(drafts, str(number)), new)
            if old and new and old.mode == new.mode != SYMLINK:
                shutil.copymode(root / path, Path(drafts, str(number)))
        for number, (path, _, new) in enumerate(changes):
            target = root / path
            if new:
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir() and not target.is_symlink():
                    shutil.rmtree(target)  # Only empty folders are left in it.
                elif target.is_symlink():
                    target.unlink()  # A move would follow it.
                shutil.move(Path(drafts, str(number)), target)
            else:
                target.unlink()
                with suppress(OSError):
                    os.removedirs(target.parent)


def _folder_of(path: Path) -> Path:
    return next(parent for parent in path.parents if parent.is_dir())


def _in_the_way(root: Path, path: str, removed: set[str]) -> bool:
    target = root / path
    if target.is_dir() and not target.is_symlink():
        return any(str(file.relative_to(root)) not in removed for file in target.rglob("*") if not file.is_dir())
    parents = (root / parent for parent in Path(path).parents)
    blockers = [target, *(parent for parent in parents if parent.is_symlink() or parent.is_file())]
    return any(os.path.lexists(blocker) and str(blocker.relative_to(root)) not in removed for blocker in blockers)


def _merge(git: Git, task: Task) -> bool:
    """Whether git took the branch. It declines, changing nothing, where uncommitted work is in its way."""
    assert task.commit
    if not git.commit_id(task.commit):  # A worker pushed it, and it could not be made here.
        return False
    ours = git.line("rev-list", "--fixed-strings", "--invert-grep", "--grep=Longrein-Task:", f"HEAD..{task.commit}")
    # A branch made on other history would bring that history along; one that is merged already brings nothing.
    if ours or git.commit_id("MERGE_HEAD") or git.maybe("merge-base", "--is-ancestor", task.commit, "HEAD") is not None:
        return False
    try:
        git("merge", "--ff", "--no-edit", "--no-autostash", "-m", f"Merge branch '{task.branch}'", task.commit)
    except GitFailed:
        git.maybe("merge", "--abort")
        return False
    return True
