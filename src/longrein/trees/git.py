"""Runs the git command on the host: on the user's repository or our own, never on files that a box wrote."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired

from longrein.core.errors import Fault

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
# Set inside hooks and rebases; they would point every command at another repository.
_REDIRECTS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_PREFIX")
_QUIET = {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_OWN_CONFIG = """\
[core]
repositoryformatversion = 0
bare = true
compression = 1
fsync = objects,reference
fsyncMethod = batch
[gc]
auto = 0
"""


class GitFailed(Fault):
    pass


class Running:
    def __init__(self, name: str, process: Popen[bytes]) -> None:
        self._name, self._process = name, process

    def output(self, input: bytes = b"", timeout_s: float | None = None) -> bytes:
        try:
            output, errors = self._process.communicate(input, timeout_s)
        except TimeoutExpired:
            self._process.kill()
            raise GitFailed(f"git {self._name} timed out.") from None
        if self._process.returncode:
            raise GitFailed(f"git {self._name} failed: {errors.decode(errors='replace').strip()}")
        return output

    def line(self, input: bytes = b"") -> str:
        return os.fsdecode(self.output(input)).removesuffix("\n")

    def fields(self, input: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.output(input)).split("\0")[:-1]


class Git:
    def __init__(self, folder: str | Path, **env: str | Path) -> None:
        self.folder, self._env = folder, {name: str(value) for name, value in env.items()}

    @classmethod
    def own(cls, project: Path, work_tree: str | Path | None = None) -> Git:
        """Longrein's store for a project. It holds bytes as they are: no filter or setting of the user's applies."""
        store = own_store(project)
        git = cls(work_tree or store, GIT_DIR=store, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        return git.using(GIT_WORK_TREE=work_tree) if work_tree else git

    def using(self, **env: str | Path) -> Git:
        return Git(self.folder, **{**self._env, **env})

    @contextmanager
    def with_new_index(self, project: Path) -> Iterator[tuple[Git, Path]]:
        with draft_folder(project) as folder:
            index = Path(folder, "index")
            yield self.using(GIT_INDEX_FILE=index), index

    def __call__(self, *args: str, input: bytes = b"", config: Mapping[str, str] = {}) -> bytes:
        return self.start(*args, config=config).output(input)

    def start(self, *args: str, config: Mapping[str, str] = {}) -> Running:
        """For commands that can run side by side."""
        settings = {"core.hooksPath": os.devnull, "core.splitIndex": "false", **config}
        argv = ["git", *(part for key, value in settings.items() for part in ("-c", f"{key}={value}")), *args]
        env = {name: value for name, value in os.environ.items() if name not in _REDIRECTS} | _QUIET | self._env
        try:
            return Running(args[0], Popen(argv, cwd=self.folder, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE))
        except OSError as error:
            raise Fault(f"Cannot run git in {self.folder}: {error}.") from None

    def line(self, *args: str, input: bytes = b"") -> str:
        return self.start(*args).line(input)

    def maybe(self, *args: str) -> str | None:
        """For the questions that git answers with an exit code."""
        try:
            return self.line(*args)
        except GitFailed:
            return None

    def fields(self, *args: str, input: bytes = b"") -> list[str]:
        return self.start(*args).fields(input)

    def checked_out_in(self, branch: str) -> str:
        """The folder, if there is one."""
        return self.line("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")

    def commit_id(self, ref: str) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")

    def commit(self, tree: str, parent: str | None, message: str, author: tuple[str, str], time: int) -> str:
        """The same arguments always give the same commit, so making it again after a crash adds nothing."""
        facts = {"NAME": author[0], "EMAIL": author[1], "DATE": f"@{time} +0000"}
        git = self.using(**{f"GIT_{who}_{key}": fact for who in ("AUTHOR", "COMMITTER") for key, fact in facts.items()})
        return git.line("commit-tree", tree, *(("-p", parent) if parent else ()), input=message.encode())


def nul_ended(records: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{record}\0" for record in records))


def draft_folder(project: Path) -> tempfile.TemporaryDirectory[str]:
    """It is on the object store's disk, and where `gc` finds it if its process is killed."""
    (drafts := project / "drafts").mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(dir=drafts)


def own_store(project: Path) -> Path:
    store = project / "objects.git"
    if not store.exists():
        draft = Path(tempfile.mkdtemp(dir=project))
        write_repository(draft, _OWN_CONFIG)
        (draft / "info/attributes").write_text("* -text -eol -filter -ident -working-tree-encoding\n")
        try:
            draft.rename(store)
        except OSError:
            if not store.exists():  # Otherwise another submission made it first.
                raise
    return store


def write_repository(folder: Path, config: str) -> None:
    """An empty repository, with none of the user's templates or defaults."""
    for part in ("objects/info", "objects/pack", "refs/heads", "info"):
        (folder / part).mkdir(parents=True)
    (folder / "config").write_text(config)
    (folder / "HEAD").write_text("ref: refs/heads/work\n")
