"""The git repository that a box sees: private, and holding nothing that its task may not read."""

import hashlib
import os
import shutil
from pathlib import Path

import msgspec

from longrein.core.contract import Snapshot
from longrein.core.scope import Scope
from longrein.environment import locks
from longrein.environment.box.spec import Mount
from longrein.trees.git import Git, GitFailed, write_repository
from longrein.trees.objects import Objects

SHARED_OBJECTS = "/run/longrein/objects"
_CONFIG = """\
[core]
repositoryformatversion = 0
[gc]
auto = 0
[maintenance]
auto = false
"""


class History:
    """The user's object store is never mounted: stashes and unreachable objects may hold anything.

    Commits are packed once for each read scope, and shared read-only by the tasks that have it.
    """

    def __init__(self, objects: Objects, snapshot: Snapshot, scope: Scope, workspace: Path) -> None:
        self._objects, self._snapshot, self._scope = objects, snapshot, scope
        self._began_at = ""
        key = hashlib.sha256(msgspec.json.encode((scope.read, scope.hide, scope.reveal))).hexdigest()[:16]
        self._shared, self._private = objects.project / "history" / key, workspace / "git"
        for part in ("objects/pack", "starts"):
            (self._shared / part).mkdir(parents=True, exist_ok=True)
        write_repository(self._private, _CONFIG)
        (self._private / "objects/info/alternates").write_text(f"{SHARED_OBJECTS}\n")
        (self._private / "info/exclude").write_text("".join(f"{line}\n" for line in snapshot.excludes))
        self.mounts = [
            Mount(self._shared / "objects", SHARED_OBJECTS),
            Mount(self._private, f"{snapshot.root}/.git", writable=True),
        ]

    def fill(self) -> None:
        """Blocks. It writes where the box can, so it must end before the box runs its first command."""
        start = self._real() or self._single_commit()
        shutil.copytree(start, self._private, dirs_exist_ok=True)
        self._began_at = (start / "refs/heads/work").read_text().strip()

    def listing(self) -> list[str] | None:
        """The command that prints the box's own commits, if a branch has moved. Only the box may run git on them."""
        if not (self._began_at and os.path.lexists(self._private / "logs")):
            return None
        patches = ("--pretty=mboxrd", "--no-encode-email-headers", "--patch", "--binary", "--reverse")
        return ["git", "-C", self._snapshot.root, "log", *patches, "--all", f"^{self._began_at}", "--"]

    def _real(self) -> Path | None:
        """The history of HEAD, unless a hidden path was ever tracked in it."""
        head, git = self._snapshot.head, Git(self._snapshot.root, GIT_NO_LAZY_FETCH="1")
        if not head or self._snapshot.committed:  # A worker has no repository to take it from.
            return None
        start, withheld = self._shared / "starts" / head, self._shared / "starts" / f"{head}.withheld"
        if start.exists() or withheld.exists():
            return start if start.exists() else None
        with locks.held(self._shared):
            try:
                tags = git.line("for-each-ref", f"--merged={head}", "--format=%(objectname) %(refname)", "refs/tags")
                tips = [head, *(line.split()[0] for line in tags.splitlines())]
                packed = (f"^{other.name}" for other in start.parent.iterdir() if (other / "real").exists())
                revisions = "\n".join([*tips, *packed, ""]).encode()
                names = ("log", "-m", "--root", "--format=", "--name-only", "--no-renames", "--no-show-signature", "-z")
                paths = set(git.fields(*names, "--ignore-missing", "--stdin", input=revisions))
                if not all(self._scope.readable(path) for path in paths):
                    withheld.touch()
                    return None
                listed = git("rev-list", "--objects", "--ignore-missing", "--stdin", input=revisions)
                shallow = Path(git.folder, git.line("rev-parse", "--git-path", "shallow"))
                extras = {"packed-refs": tags and f"{tags}\n", "shallow": shallow.exists() and shallow.read_text()}
                return self._start(start, git, listed, head, {"real": head} | {k: v for k, v in extras.items() if v})
            except GitFailed:
                return None  # A partial clone, or a commit that has since been pruned.

    def _single_commit(self) -> Path:
        tree = self._objects.visible(self._snapshot.tree, self._scope)
        start, git = self._shared / "starts" / tree, Git.own(self._objects.project)
        with locks.held(self._shared):
            if start.exists():
                return start
            commit = git.commit(tree, None, "The project as this task received it\n", ("Longrein", ""), time=0)
            packed = (f"^{other.name}" for other in start.parent.iterdir() if (other / "single").exists())
            listed = git(
                "rev-list", "--objects", "--ignore-missing", "--stdin", input="\n".join([commit, *packed, ""]).encode()
            )
            return self._start(start, git, listed, commit, {"single": tree})

    def _start(self, start: Path, source: Git, listed: bytes, commit: str, files: dict[str, str]) -> Path:
        """Packs the listed objects, and keeps the few files that a repository at `commit` starts with."""
        if start.exists():
            return start
        shared = Git.own(self._objects.project).using(GIT_OBJECT_DIRECTORY=self._shared / "objects")
        if listed:
            pack = source("pack-objects", "--quiet", "--stdout", "--window=0", "--delta-base-offset", input=listed)
            shared("index-pack", "--stdin", input=pack)
        draft = self._shared / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "refs/heads").mkdir(parents=True)
        for name, text in {**files, "refs/heads/work": f"{commit}\n"}.items():
            (draft / name).write_text(text)
        shared.using(GIT_INDEX_FILE=draft / "index")("read-tree", commit)
        os.rename(draft, start)
        return start
