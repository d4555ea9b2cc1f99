"""Delivers a change as a branch: in the user's repository, or in our own store for a folder that has none."""

from pathlib import Path

from longrein.core.contract import Contract
from longrein.core.errors import Fault
from longrein.core.events import Delivered, Delivering
from longrein.core.text import some
from longrein.settings.places import Places
from longrein.trees.git import EMPTY_TREE, Git, GitFailed, nul_ended
from longrein.trees.objects import SYMLINK, Change, Item, Objects, printable

NO_OBJECT = "0" * 40
_DURABLY = {"core.fsync": "objects,reference"}


class Branch:
    def __init__(self, places: Places, stand_in: Git | None = None) -> None:
        """A worker has a `stand_in` for the user's repository."""
        self._places, self._stand_in = places, stand_in

    def commit(self, contract: Contract, intent: Delivering) -> str:
        """The commit that `deliver` would put the branch at."""
        return self._commits(self._git(contract), contract, intent)

    def deliver(self, contract: Contract, intent: Delivering) -> None:
        git, ref = self._git(contract), f"refs/heads/{intent.branch}"
        commit = self._commits(git, contract, intent)
        now = git.commit_id(ref)
        if now == commit:
            return
        if now and (now != intent.parent or git.checked_out_in(intent.branch)):
            raise Fault(
                f"The branch {intent.branch} has moved or is checked out, so it was left alone.", "not_delivered"
            )
        git("update-ref", "-m", "longrein: deliver", ref, commit, now or "", config=_DURABLY)

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        git = self._git(contract)
        found = git.commit_id(f"refs/heads/{intent.branch}")
        if not found or found != self._commits(git, contract, intent):
            raise Fault(f"The branch {intent.branch} does not hold what was verified.", "not_delivered")
        git("rev-list", "--objects", "--quiet", found, *([f"^{intent.parent}"] if intent.parent else []))
        return Delivered(intent.branch, found, str(git.folder))

    def _git(self, contract: Contract) -> Git:
        if self._stand_in:
            return self._stand_in
        snapshot = contract.snapshot
        return Git(snapshot.root) if snapshot.is_repository else Git.own(self._places.project(snapshot.root))

    def _commits(self, git: Git, contract: Contract, intent: Delivering) -> str:
        """Writes the commits that the intent describes, and returns the last. They are the same every time."""
        objects = Objects.of(self._places.project(contract.snapshot.root))
        parent, files = intent.parent, intent.start
        try:
            for commit in intent.commits:
                tree = commit.tree
                if contract.snapshot.is_repository:
                    tree = _translate(git, objects, parent, list(objects.changes(files, commit.tree)))
                parent = git.commit(tree, parent, commit.message, contract.snapshot.author, intent.time)
                files = commit.tree
        except GitFailed as error:
            raise Fault(f"Cannot write to {Path(git.folder)}: {error}", "not_delivered") from None
        assert parent
        return parent


def _translate(repository: Git, objects: Objects, parent: str | None, changes: list[Change]) -> str:
    """The parent's tree with these changes, each file stored as the user's own `git add` would store it."""
    with repository.with_new_index(objects.project) as (git, _):
        git("read-tree", parent or EMPTY_TREE)
        rows = (row.partition("\t") for row in git.fields("ls-files", "--stage", "-z"))
        stored = {path: Item(int(facts[:6], 8), facts[7:47]) for facts, _, path in rows}
        entries = []
        for path, old, new in changes:
            if not new:
                entries.append(f"0 {NO_OBJECT}\t{path}")
                continue
            was = stored.get(path)
            # Where the repository had the very bytes that lay on disk, no conversion is in effect for this file.
            as_is = new.mode == SYMLINK or (old and was and old.id == was.id)
            options = ("-w", "--stdin", "--no-filters" if as_is else f"--path={path}")
            id = git("hash-object", *options, input=objects.read(new.id), config=_DURABLY).decode().strip()
            entries.append(f"{was.mode if was and old and old.mode == new.mode else new.mode:o} {id}\t{path}")
        git("update-index", "--replace", "-z", "--index-info", input=nul_ended(entries))
        # Git passes over a name that it holds unsafe, and still exits with 0.
        if left_out := {path for path, _, new in changes if new}.difference(git.fields("ls-files", "-z")):
            raise Fault(f"Git does not accept the name of {some(sorted(map(printable, left_out)))}.", "not_delivered")
        return git("write-tree", config=_DURABLY).decode().strip()
