"""Takes the user's folder, as it is now, into Longrein's object store. The folder is only read."""

import getpass
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from longrein.core.contract import Snapshot
from longrein.core.errors import Problem
from longrein.core.scope import Scope
from longrein.environment import ignored
from longrein.settings.places import Places
from longrein.trees.git import EMPTY_TREE, Git, GitFailed, Running, draft_folder, nul_ended

# Several times the Linux kernel. More than this is a folder that nobody meant to hand over.
MAX_FILES = 500_000
SHA1_LENGTH = 40
# How many fields come before the path in each kind of line of `git status --porcelain=v2`.
_STATUS_FIELDS = {"1": 8, "u": 10, "?": 1, "!": 1}


class Location(NamedTuple):
    root: Path
    folder: str = ""
    is_repository: bool = False


@dataclass
class _Listing:
    head: str | None = None
    files: list[str] = field(default_factory=list)
    uncommitted: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)
    # With the commit that the index records, if any.
    submodules: dict[str, str | None] = field(default_factory=dict)
    unrecorded: list[str] = field(default_factory=list)


def locate(folder: Path) -> Location:
    """The project that a folder belongs to: its repository's top, or else the folder itself."""
    try:
        top, prefix = Git(folder).line("rev-parse", "--show-toplevel", "--show-prefix").split("\n")
    except GitFailed as error:
        if "not a git repository" not in str(error):
            raise Problem(str(error)) from None
        return Location(folder.resolve())
    return Location(Path(top), prefix.rstrip("/"), is_repository=True)


def take(
    places: Places,
    where: Location,
    scope: Scope,
    include: tuple[str, ...] = (),
    ref: str | None = None,
    *,
    whole: bool = False,
) -> Snapshot:
    """With `ref`, the files are those of that commit, and only dependency folders come from the folder.

    Unless it is `whole`, edits that must never reach a branch are left out: those to files of secrets, and to files
    that git was told to pass over.
    """
    root, project = where.root, places.project(str(where.root))
    if Path.home().is_relative_to(root):
        raise Problem(f"{root} holds your whole home folder; run this from a project's folder.")
    git = Git(root) if where.is_repository else Git.own(project, root)
    identity = Git(root).start("var", "GIT_AUTHOR_IDENT")
    exclude_files = _exclude_files(git) if where.is_repository else []
    with _storing(project, root) as store:
        listing = _list(git, "", scope, _inside(root, places))
        if len(listing.files) > MAX_FILES:
            raise Problem(f"{root} has more than {MAX_FILES:,} files that git does not ignore.")
        if listing.head and len(listing.head) != SHA1_LENGTH:
            raise Problem(f"{root} is a SHA-256 repository, which Longrein cannot work on.")
        tree = store(listing.files)
    carried = [path for path in ignored.carried(root, listing.ignored, include) if not scope.hidden(path)]
    for name in (*listing.uncommitted, *carried):
        if re.search("[\udc80-\udcff]", name):
            raise Problem(f"The name of {os.fsencode(name)!r} is not UTF-8; commit, ignore or rename that file.")
    snapshot = Snapshot(
        root=str(root),
        tree=tree,
        folder=where.folder,
        is_repository=where.is_repository,
        head=listing.head,
        uncommitted=tuple(sorted(listing.uncommitted)) if where.is_repository else (),
        submodules=tuple(listing.submodules),
        unrecorded=tuple(listing.unrecorded) if where.is_repository else (),
        carried=tuple(carried),
        excludes=_patterns(root / found.line() for found in exclude_files),
        author=_author(identity),
    )
    is_secret = Scope(("**",), reveal=scope.reveal).hidden
    if not whole and (private := {*listing.passed_over, *filter(is_secret, snapshot.uncommitted)}):
        rest = tuple(path for path in snapshot.uncommitted if path not in private)
        tree = as_committed(project, snapshot, listing.head, private)
        snapshot = msgspec.structs.replace(snapshot, tree=tree, uncommitted=rest)
    if ref is None:
        return snapshot
    commit = git.commit_id(ref) if listing.head else None
    if not commit or not listing.head:
        raise Problem(f"`{ref}` names no commit in {root}.")
    paths = git.fields("diff-tree", "-r", "-z", "--name-only", "--ignore-submodules", listing.head, commit)
    tree = as_committed(project, snapshot, commit, {*paths, *snapshot.uncommitted})
    return msgspec.structs.replace(snapshot, tree=tree, head=commit, uncommitted=())


def as_committed(project: Path, snapshot: Snapshot, commit: str | None, paths: Iterable[str]) -> str:
    """The snapshot's tree, with these paths as a checkout of `commit` would leave them on disk."""
    if snapshot.committed and commit == snapshot.head:
        return snapshot.committed
    paths = sorted(paths)
    with (
        draft_folder(project) as files,
        Git(snapshot.root).with_new_index(project) as (theirs, _),
        Git.own(project, files).with_new_index(project) as (ours, _),
    ):
        theirs("read-tree", commit or EMPTY_TREE)
        committed = sorted(set(theirs.fields("ls-files", "-z")).intersection(paths))
        theirs("checkout-index", f"--prefix={files}/", "-z", "--stdin", input=nul_ended(committed))
        ours("read-tree", snapshot.tree)
        ours("update-index", "--force-remove", "-z", "--stdin", input=nul_ended(paths))
        ours("update-index", "--add", "--replace", "-z", "--stdin", input=nul_ended(committed))
        return ours.line("write-tree")


def _list(git: Git, prefix: str, scope: Scope, skip: tuple[str, ...]) -> _Listing:
    listing, untracked, deleted = _Listing(), [], set()
    tracked = git.start("ls-files", "--stage", "-v", "-z")
    options = ("--branch", "--no-ahead-behind", "-uall", "--ignored=matching", "--no-renames", "--ignore-submodules")
    for line in git.fields("status", "--porcelain=v2", "-z", *options):
        if line.startswith("#"):
            if found := re.fullmatch(r"# branch\.oid (\w+)", line):
                listing.head = found[1]
            continue
        *facts, name = line.split(" ", _STATUS_FIELDS[line[0]])
        if (path := prefix + name).startswith(skip):
            continue
        if facts == ["!"]:
            listing.ignored.add(path)
        elif facts == ["?"]:
            untracked.append(path)
        elif not facts[2].startswith("S"):
            listing.uncommitted.append(path)
            if facts[1].endswith("D"):
                deleted.add(path)
    unwatched = {}
    for line in tracked.fields():
        facts_of, _, name = line.partition("\t")
        tag, mode, id, _ = facts_of.split()
        if mode == "160000":
            listing.submodules[prefix + name] = id
        elif prefix + name not in deleted:
            listing.files.append(prefix + name)
            if tag in "Ssh" and mode != "120000" and os.path.isfile(os.path.join(git.folder, name)):
                unwatched[name] = id
    listing.passed_over = [prefix + name for name in _differing(git, unwatched)]
    work, scratch = ignored.split_untracked(untracked)
    listing.ignored |= scratch
    listing.submodules |= {path.rstrip("/"): None for path in work if path.endswith("/")}
    # A secret that was never committed must not end up in a branch.
    work = [path for path in work if not path.endswith("/") and not scope.hidden(path)]
    listing.files += work
    listing.uncommitted += work
    for path, recorded in listing.submodules.items():
        if (inner := Path(git.folder, path.removeprefix(prefix))).joinpath(".git").exists():
            nested = _list(Git(inner), f"{path}/", scope, skip)
            listing.files += nested.files
            listing.ignored |= nested.ignored
            listing.unrecorded += [path] if nested.head != recorded or nested.uncommitted else nested.unrecorded
    return listing


def _differing(git: Git, ids: dict[str, str]) -> list[str]:
    """For the files that `git status` was told to pass over. People keep local passwords in them."""
    names = [name for name in ids if "\n" not in name and not name.startswith('"')]
    now = git.line("hash-object", "--stdin-paths", input=os.fsencode("\n".join(names))).split() if names else []
    return [name for name, id in zip(names, now, strict=True) if id != ids[name]]


@contextmanager
def _storing(project: Path, root: Path) -> Iterator[Callable[[list[str]], str]]:
    """Gives a function from files to their tree. An index kept from last time tells which need to be read again."""
    kept = project / "index"
    with Git.own(project, root).with_new_index(project) as (git, index):
        config = {"core.fsyncMethod": "fsync"}  # Batched flushing fails when git writes packs and loose files.
        try:
            os.link(kept, index)  # Git replaces an index and never writes into one, so others can share it.
        except OSError:
            config["core.bigFileThreshold"] = "0"  # One pack, in place of a file for each object.
        listing, comparing = git.start("ls-files", "-z"), git.start("diff-files", "--name-only", "-z")

        def store(files: list[str]) -> str:
            wanted, known = set(files), set(listing.fields())
            if gone := known - wanted:
                git("update-index", "--force-remove", "-z", "--stdin", input=nul_ended(gone))
            if fresh := sorted((wanted - known) | wanted.intersection(comparing.fields())):
                options = ("--add", "--remove", "--replace", "-z", "--stdin")
                git("update-index", *options, input=nul_ended(fresh), config=config)
            tree = git.line("write-tree")
            if gone or fresh:
                index.replace(kept)
            return tree

        yield store


def _inside(root: Path, places: Places) -> tuple[str, ...]:
    """Longrein's own folders, where they lie in the project."""
    return tuple(f"{folder.relative_to(root)}/" for folder in places if folder.is_relative_to(root))


def _exclude_files(git: Git) -> list[Running]:
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    own = git.start("config", "--type=path", f"--default={default}", "core.excludesFile")
    return [own, git.start("rev-parse", "--git-path", "info/exclude")]


def _patterns(files: Iterable[Path]) -> tuple[str, ...]:
    lines = (line for file in files if file.is_file() for line in file.read_text("utf-8-sig", "replace").splitlines())
    return tuple(line for line in lines if line.strip() and not line.startswith("#"))


def _author(identity: Running) -> tuple[str, str]:
    with suppress(GitFailed):
        if found := re.match(r"(.+) <(.*)>", identity.line()):
            return found[1], found[2]
    return getpass.getuser(), f"{getpass.getuser()}@localhost"
