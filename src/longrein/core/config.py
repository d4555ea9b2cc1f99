"""The keys of config.toml."""

import sys
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from longrein.core.agents import Agent
from longrein.core.scope import Glob, require_globs
from longrein.core.secrets import Secret, Variable
from longrein.core.servers import Server, ServerName

TESTS = (
    *("test_*.py", "*_test.py", "tests.py", "*_test.go", "*.test.*", "*.spec.*", "*_spec.rb", "*_test.rb"),
    *("*Test.java", "*Tests.java", "*Test.kt", "**/tests/*.rs", "**/__tests__/*.*"),
    *("test.py", "test.*[jt]s", "tests.*[jt]s", "test[-_]*.*[jt]s", "*[-_]test.*[jt]s", "test_*.rb", "*_test.exs"),
    *("test.c", "test_*.c", "*_test.c", "*_test.cc", "*_test.cpp", "*Test.php", "*Tests.cs", "*.bats"),
)
TEST_SUPPORT = (
    *("tests/", "test/", "spec/", "__tests__/", "__mocks__/", "__snapshots__/", "testdata/"),
    *("conftest.py", "sitecustomize.py", "usercustomize.py", "*.pth", "/pytest.py", "/pytest/", "/unittest.py"),
    *("/unittest/", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "setup.cfg"),
    *("pyproject.toml", "noxfile.py", ".coveragerc", "package.json", "jest.config.*", "jest.setup.*", ".mocharc*"),
    *("vitest.config.*", "vite.config.*", "Cargo.toml", ".cargo/", "Makefile", "makefile", "GNUmakefile", "justfile"),
    *("*test*.sh", "runtests.py", "run_tests.py"),
)
DEPENDENCY_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "requirements/*.txt", "constraints*.txt"),
    *("Pipfile", "*.lock", "pylock.toml", "package.json", "package-lock.json", "npm-shrinkwrap.json", "pnpm-*.yaml"),
    *("go.mod", "go.sum", "Cargo.toml", "Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts"),
)

# A box has no right to listen on a lower one.
Port = Annotated[int, Meta(ge=1024, le=65535)]


class Table(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a config file: an unknown key in it is an error."""


class BoxLimits(Table, frozen=True):
    """For each box. The defaults fit a large build, and stop a runaway before it takes the machine with it."""

    memory_gb: Annotated[float, Meta(ge=0.1, le=1e5)] = 8
    # Threads count too.
    processes: Annotated[int, Meta(ge=16, le=10**6)] = 4096
    cpus: Annotated[float, Meta(ge=0.1, le=1e4)] = 8
    disk_gb: Annotated[float, Meta(ge=0.01, le=1e6)] = 20


class Project(Table, frozen=True):
    """What a project may set, on top of the user's own values. A task keeps them as they stood at submission."""

    checks: tuple[str, ...] | None = None
    check_timeout_s: Annotated[float, Meta(gt=0)] = 1200
    tests: tuple[Glob, ...] = TESTS
    test_support: tuple[Glob, ...] = TEST_SUPPORT
    include: tuple[Glob, ...] = ()
    mounts: tuple[str, ...] = ()
    # NAME=VALUE, or the NAME of one of the submitter's variables.
    env: tuple[str, ...] = ()
    ports: tuple[Port, ...] = ()
    setup: str | None = None
    setup_hosts: tuple[str, ...] = ()
    dependency_files: tuple[Glob, ...] = DEPENDENCY_FILES
    box: str | None = None
    image: Annotated[str, Meta(pattern=r"^\w\S*\Z")] | None = None
    box_limits: BoxLimits = BoxLimits()

    def __post_init__(self) -> None:
        require_globs(*self.tests, *self.test_support, *self.include, *self.dependency_files)

    @property
    def box_kind(self) -> str:
        return self.box or ("bubblewrap" if sys.platform == "linux" else "docker")

    @property
    def in_a_container(self) -> bool:
        return self.box_kind in ("podman", "docker")

    def widenings(self, ceiling: Project) -> list[str]:
        """Each way in which these settings reach further than the user's own."""
        found = [
            f"box_limits: {key} {limit:g}"
            for key in BoxLimits.__struct_fields__
            if (limit := getattr(self.box_limits, key)) > getattr(ceiling.box_limits, key)
        ]
        found += [
            f"{key}: {getattr(self, key)}" for key in ("box", "image") if getattr(self, key) != getattr(ceiling, key)
        ]
        if self.check_timeout_s > ceiling.check_timeout_s:
            found.append(f"check_timeout_s: {self.check_timeout_s:g}")
        for key in ("include", "mounts", "env", "ports", "setup_hosts"):
            found += [f"{key}: {entry}" for entry in getattr(self, key) if entry not in getattr(ceiling, key)]
        if self.setup and self.setup_hosts and self.setup != ceiling.setup:
            found.append(f"setup: {self.setup}")
        for key in ("tests", "test_support", "dependency_files"):
            found += [f"{key} drops: {glob}" for glob in getattr(ceiling, key) if glob not in getattr(self, key)]
        found += [f"no longer checks: {check}" for check in ceiling.checks or () if check not in (self.checks or ())]
        return found + [f"tests: {glob}" for glob in self.tests if glob not in ceiling.tests]


class Price(Table, frozen=True):
    """US dollars for a million tokens."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]


class ModelConfig(Table, frozen=True):
    context_tokens: Annotated[int, Meta(gt=0)] | None = None
    output_tokens: Annotated[int, Meta(gt=0)] | None = None
    price: Price | None = None
    # Whether it accepts images.
    images: bool = True
    # Extra fields for each request, such as a reasoning effort.
    request: dict[str, Any] = {}


class ProviderConfig(Table, frozen=True):
    api: str | None = None
    base_url: str | None = None
    key_env: str | None = None
    key_file: str | None = None
    key_command: tuple[str, ...] = ()
    idle_timeout_s: Annotated[float, Meta(gt=0)] = 300
    slots: Annotated[int, Meta(gt=0)] | None = None


class GuardConfig(Table, frozen=True):
    """How long each may last before it is an alarm."""

    idle_minutes: Annotated[float, Meta(gt=0)] = 5
    stalled_minutes: Annotated[float, Meta(gt=0)] = 30
    unanswered_hours: Annotated[float, Meta(gt=0)] = 12


class NotifyConfig(Table, frozen=True):
    """Where notifications go, as apprise addresses. An address may hold a secret."""

    urls: tuple[str, ...] = ()
    on: tuple[Literal["asked", "ended", "alarm"], ...] = ("asked", "ended", "alarm")


class TelemetryConfig(Table, frozen=True):
    """An OTLP/HTTP collector. With no endpoint, no trace is made."""

    endpoint: Annotated[str, Meta(pattern=r"^https?://[^/\s]\S*$")] | None = None
    headers: dict[str, str] = {}


class BrowserConfig(Table, frozen=True):
    path: str | None = None
    headless: bool = False
    # How long a window stays open for a task that is waiting.
    hold_minutes: Annotated[float, Meta(gt=0)] = 30
    step_timeout_s: Annotated[float, Meta(gt=0)] = 15


class Config(Project, frozen=True):
    """The user's own file, which may also hold what no project can set."""

    model: str | None = None
    # A PostgreSQL URL, which may hold a password; and Temporal's address.
    store: str | None = None
    temporal: Annotated[str, Meta(pattern=r"^[^\s/@]+:\d+\Z")] | None = None
    slots: Annotated[int, Meta(gt=0)] = 8
    role_slots: dict[str, Annotated[int, Meta(gt=0)]] = {}
    daily_usd: Annotated[float, Meta(gt=0)] | None = None
    # Unset, each is a twentieth of the whole, up to 500.
    min_free_memory_mb: Annotated[int, Meta(ge=0)] | None = None
    min_free_disk_mb: Annotated[int, Meta(ge=0)] | None = None
    claim_term_s: Annotated[float, Meta(ge=1)] = 60
    # A command that holds off idle sleep for as long as the one that follows it runs. Unset, the system's own.
    keep_awake: tuple[str, ...] | None = None
    guard: GuardConfig = GuardConfig()
    answer_within_hours: Annotated[float, Meta(gt=0)] = 72
    browser: BrowserConfig = BrowserConfig()
    lease_hours: Annotated[float, Meta(gt=0, le=1e5)] = 24
    secrets: dict[Variable, Secret] = {}
    models: dict[str, ModelConfig] = {}
    providers: dict[str, ProviderConfig] = {}
    mcp: dict[ServerName, Server] = {}
    agents: dict[str, Agent] = {}
    notify: NotifyConfig = NotifyConfig()
    telemetry: TelemetryConfig = TelemetryConfig()

    def __post_init__(self) -> None:
        Project.__post_init__(self)
        if self.temporal and not self.store:
            raise ValueError("`temporal` needs `store`, since workers must share their record")
