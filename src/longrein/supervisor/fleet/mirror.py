"""Pushes from a worker, which lacks the user's repository. It makes a stand-in for it from a mirror of the remote."""

import hashlib
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

from longrein.core.contract import Contract
from longrein.core.errors import Fault
from longrein.core.events import Delivered, Delivering
from longrein.core.ports import Deliverable
from longrein.core.text import some
from longrein.environment import locks
from longrein.outbound.branch import Branch
from longrein.outbound.remote import PullRequest, Push, Remote
from longrein.settings.places import Places
from longrein.store.depot import Depot
from longrein.trees.git import Git, draft_folder, nul_ended, write_repository
from longrein.trees.objects import printable

KINDS: dict[str, Callable[[Places, str, Git], Deliverable]] = {"push": Push, "pull_request": PullRequest}
# Stand-ins borrow the mirror's objects, so it must never drop one.
_MIRROR_CONFIG = "[core]\nbare = true\nfsync = objects,reference\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
# With these, and the user's own, no setting of the worker's has a say in the commits.
_STAND_IN_CONFIG = "[core]\nsafecrlf = false\nattributesFile = .git/attributes\n[i18n]\ncommitEncoding = UTF-8\n"
_NO_FILTER = ("unspecified", "unset", "set")


class Mirrored:
    """Every worker makes the same commits from an intent, so any of them can finish what another began."""

    def __init__(self, places: Places, depot: Depot, kind: str, token: str) -> None:
        self._places, self._depot, self._kind, self._token = places, depot, KINDS[kind], token

    def deliver(self, contract: Contract, intent: Delivering) -> None:
        with self._stand_in(contract, intent) as git:
            self._kind(self._places, self._token, git).deliver(contract, intent)

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        with self._stand_in(contract, intent) as git:
            Branch(self._places, git).deliver(contract, intent)
            return self._kind(self._places, self._token, git).read_back(contract, intent)

    @contextmanager
    def _stand_in(self, contract: Contract, intent: Delivering) -> Iterator[Git]:
        """A repository that has the remote's history, and stores a file as the user's would."""
        assert contract.destination and contract.destination.storing
        storing = contract.destination.storing
        snapshot, project = contract.snapshot, self._places.project(contract.snapshot.root)
        trees = [intent.start, *(commit.tree for commit in intent.commits)]
        self._depot.fetch(snapshot.root, snapshot.tree, *trees)
        mirror = self._mirror(contract, intent.parent)
        with draft_folder(project) as folder:
            write_repository(inside := Path(folder, ".git"), _STAND_IN_CONFIG)
            (inside / "objects/info/alternates").write_text(f"{mirror / 'objects'}\n")
            (inside / "attributes").write_bytes(storing.global_attributes)
            (inside / "info/attributes").write_bytes(storing.local_attributes)
            with Git.own(project, folder).with_new_index(project) as (ours, _):
                ours("read-tree", snapshot.tree)
                ours("checkout-index", "-z", "--stdin", input=ours("ls-files", "-z", ":(glob)**/.gitattributes"))
            git = Git(folder, GIT_ATTR_NOSYSTEM="1")
            git("config", "core.autocrlf", storing.autocrlf)
            git("config", "core.ignoreCase", storing.ignore_case)
            objects = self._depot.objects(snapshot.root)
            changes = (change for pair in pairwise(trees) for change in objects.changes(*pair))
            _refuse_filters(git, {change.path for change in changes if change.new})
            yield git

    def _mirror(self, contract: Contract, parent: str | None) -> Path:
        """The remote's branches as they are now. One must hold `parent`, or a push would publish more than the task."""
        assert contract.destination
        url = contract.destination.url
        home = self._places.made("mirrors", hashlib.sha256(url.encode()).hexdigest()[:16])
        git = Git(mirror := home / "mirror.git", GIT_DIR=mirror)
        with locks.held(home):
            if not mirror.exists():
                write_repository(draft := Path(tempfile.mkdtemp(dir=home)), _MIRROR_CONFIG)
                draft.rename(mirror)
            for left_by_a_crash in (*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")):
                left_by_a_crash.unlink(missing_ok=True)
            Remote(contract, self._token, git).fetch()
            if parent and not git.maybe("for-each-ref", "--count=1", f"--contains={parent}"):
                raise Fault(
                    f"Nothing was pushed: the change lies on {parent[:10]}, which is on no branch of {url}. "
                    "`longrein apply` takes the change."
                )
        return mirror


def _refuse_filters(git: Git, paths: set[str]) -> None:
    """A filter is a program on the user's machine. Without it, git would silently store the file as it is."""
    found = git.fields("check-attr", "-z", "--stdin", "filter", input=nul_ended(sorted(paths)))
    filters = zip(found[::3], found[2::3], strict=True)
    if filtered := [printable(f"{path} ({name})") for path, name in filters if name not in _NO_FILTER]:
        raise Fault(
            f"Nothing was pushed: a worker cannot run your git filter for {some(filtered)}. "
            "`longrein apply` takes the change."
        )
