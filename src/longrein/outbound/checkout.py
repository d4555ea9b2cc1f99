"""Merges a task's work into the user's folder, when they ask for it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from longrein.core.contract import Snapshot
from longrein.core.errors import Fault
from longrein.core.task import Task
from longrein.core.text import some
from longrein.trees.disk import put
from longrein.trees.git import Git, GitFailed
from longrein.trees.objects import Objects, printable


class Applied(NamedTuple):
    files: tuple[str, ...]
    # True if the branch was merged; otherwise the changes are uncommitted, beside the user's own.
    merged: bool


def apply(objects: Objects, task: Task, then: Snapshot, now: Snapshot) -> Applied:
    """All or nothing: the merge is worked out in our own store before the folder is touched."""
    root = Path(now.root)
    tree, conflicts = objects.merge(then.tree, now.tree, task.tree)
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
    files = tuple(printable(change.path) for change in changes)
    if changes and task.commit and now.head and not then.uncommitted and _merge(Git(root), task):
        return Applied(files, merged=True)
    for path, _, new in changes:
        if new:
            put(objects, root / path, new)
        else:
            (root / path).unlink()
            with suppress(OSError):
                os.removedirs((root / path).parent)
    return Applied(files, merged=False)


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
