"""Finds out which delivered work the user really took."""

import re
from collections.abc import Sequence

from longrein.core.task import Task
from longrein.trees.git import Git
from longrein.trees.objects import Objects

# Every branch but those that Longrein delivered, here or on a remote.
_THEIRS = ("--exclude=longrein/*", "--branches", "--exclude=*/longrein/*", "--remotes")
# Commit times come from other people's clocks.
SLACK_S = 24 * 3600
_NAMED = re.compile(r"Longrein-Task: (\w+)")
_CHANGE = re.compile(r":\d+ \d+ \w+ (\w+) \w\0([^\0]*)")


def merged(git: Git, objects: Objects, tasks: Sequence[Task]) -> set[str]:
    """The tasks whose work is on one of the user's branches.

    A merge, a rebase and most squashes keep the line that names the task. Where the message was rewritten, the
    files tell: each one that the task changed was committed with exactly its content, and not before the task began.
    """
    since = f"--since=@{int(min(task.created for task in tasks) - SLACK_S)} +0000"
    log = ("log", "--no-show-signature", since, *_THEIRS)
    named = set(_NAMED.findall(git.line(*log, "--format=%B")))
    # When each content of each file was last committed.
    committed: dict[tuple[str, str], int] = {}
    listed = git.line(*log, "--format=%x00%x00%ct", "--raw", "--no-abbrev", "--no-renames", "--reverse", "-z")
    for commit in re.split(r"\0\0+(?=\d+\0)", listed)[1:]:
        at = int(commit.partition("\0")[0])
        committed |= {(path, id.strip("0") and id): at for id, path in _CHANGE.findall(commit)}
    paths = {path for path, _ in committed}

    def was_committed(task: Task) -> bool:
        if not task.files or not paths.issuperset(task.files):
            return False
        changes = objects.changes(task.base, task.tree)
        return all(committed.get((path, new.id if new else ""), 0) >= int(task.created) for path, _, new in changes)

    return {task.id for task in tasks if task.id in named or was_committed(task)}
