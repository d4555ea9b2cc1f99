"""What a task must achieve and may not do, fixed when it is submitted."""

from typing import Any

from msgspec import Struct

from longrein.core.config import ModelConfig, Project
from longrein.core.hosts import Registry
from longrein.core.role import Role
from longrein.core.scope import Scope
from longrein.core.servers import Server

NO_BOX = (
    'There was no box (box = "host"): commands could reach the files, the processes and the network of the machine.'
)


class Snapshot(Struct, frozen=True, omit_defaults=True):
    """The user's folder as it was at submission. Paths are relative to `root`."""

    root: str
    # The files' bytes as they lay on disk, as a tree in Longrein's own object store.
    tree: str
    folder: str = ""
    is_repository: bool = False
    head: str | None = None
    uncommitted: tuple[str, ...] = ()
    submodules: tuple[str, ...] = ()
    # The submodules and nested repositories that lay on disk otherwise than git records them.
    unrecorded: tuple[str, ...] = ()
    # What git ignores but the box needs: dependency folders and build products. A folder ends in `/`.
    carried: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    author: tuple[str, str] = ("", "")
    # Only for workers, which cannot ask the repository: the tree without the uncommitted work.
    committed: str | None = None


class Model(Struct, frozen=True, omit_defaults=True):
    name: str
    api: str
    base_url: str
    needs_key: bool = True
    config: ModelConfig = ModelConfig()

    @property
    def provider(self) -> str:
        return self.name.partition("/")[0]

    @property
    def id(self) -> str:
        return self.name.partition("/")[2]


class Check(Struct, frozen=True):
    command: str
    # False for one that Longrein found in the project's files, which may have been failing for months.
    named: bool = True


class Onto(Struct, frozen=True):
    """A commit that was delivered earlier, and the tree of its files."""

    commit: str
    tree: str


class Storing(Struct, frozen=True):
    """What decides how a repository stores a file, besides the `.gitattributes` among its files."""

    autocrlf: str
    ignore_case: str
    global_attributes: bytes
    local_attributes: bytes


class Destination(Struct, frozen=True, omit_defaults=True):
    """Where a change is pushed. The rest is for a pull request; the API's key is handled like a model's."""

    remote: str
    url: str
    forge: Model | None = None
    repository: str = ""
    # With none, the repository's default branch.
    into: str | None = None
    issue: int | None = None
    # Only for workers, which cannot ask the repository.
    storing: Storing | None = None


class Contract(Struct, frozen=True, omit_defaults=True):
    goal: str
    role: Role
    snapshot: Snapshot
    # The tree that this task starts from: the snapshot's, or the work that it builds on.
    base: str
    path: str
    settings: Project = Project()
    # Every role that this task may start, at any depth, and every model that it or they may use.
    roles: dict[str, Role] = {}
    models: dict[str, Model] = {}
    default_model: str | None = None
    # The MCP servers whose tools any of those roles lists.
    servers: dict[str, Server] = {}
    # What `pypi` and `npm` stand for where a list names them, and the indexes in the submitter's variables.
    registries: dict[str, Registry] = {}
    indexes: dict[str, str] = {}
    checks: tuple[Check, ...] = ()
    forbid: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    allow_test_changes: tuple[str, ...] = ()
    # The kind of deliverable that a change becomes. With none, a verified tree goes to the parent task.
    deliver: str | None = None
    destination: Destination | None = None
    # An existing branch to deliver on top of, in place of a new one at the snapshot's HEAD.
    branch: str | None = None
    onto: Onto | None = None
    # The active time after which the task fails. Running out of budget, by contrast, waits for a person.
    timeout_s: float | None = None
    # What a runner needs besides the goal, in the runner's own terms.
    input: Any = None

    @property
    def scope(self) -> Scope:
        role = self.role
        submodules = tuple(f"/{path}/" for path in self.snapshot.submodules)
        return Scope(role.read, role.write, role.hide, role.reveal, self.protect + submodules)

    @property
    def caveats(self) -> tuple[str, ...]:
        """What every report on the task must say, however it ends."""
        return (NO_BOX,) if self.settings.box == "host" else ()

    @property
    def keyed(self) -> list[Model]:
        """Every address that the task may need a key for."""
        forge = self.destination.forge if self.destination else None
        return [*self.models.values(), *([forge] if forge else [])]

    @property
    def sources(self) -> tuple[str, ...]:
        return self.role.sources

    @property
    def fallbacks(self) -> list[Model]:
        """The models for this task, in the order to try them."""
        names = self.role.models or ((self.default_model,) if self.default_model else ())
        return [self.models[name] for name in names]
