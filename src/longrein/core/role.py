"""A role: the template for a session, and the rules for inheriting and narrowing it."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from longrein.core.declared import Declared, Name
from longrein.core.documents import convert
from longrein.core.lifecycle import Proposable
from longrein.core.prometheus import Prometheus
from longrein.core.scope import Glob, covers, require_globs

# These only ever narrow, so a role adds to what it inherits and cannot drop any of it.
ADDITIVE = ("rules", "hide", "ask_first", "redact")
# Each entry of these lists is one more thing that the role may do.
GRANTS = ("hosts", "secrets", "unattended", "delegates", "reveal", "sources")
MODEL_RUNNERS = ("agent", "acp", "browser", "chat")
DEFAULT_POOL, POOL_NAME = "default", r"^[a-z0-9_-]{1,64}\Z"


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    """One budget for a task, its retries and all its descendants."""

    usd: Annotated[float, Meta(gt=0)] = 5.0
    turns: Annotated[int, Meta(gt=0)] = 200
    minutes: Annotated[float, Meta(gt=0)] = 60.0
    tokens: Annotated[int, Meta(gt=0)] = 20_000_000
    tasks: Annotated[int, Meta(ge=0)] = 100
    depth: Annotated[int, Meta(ge=0)] = 12


class Role(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Every default is the narrowest value that still lets a task end."""

    name: str
    description: str = ""
    identity: str = ""
    rules: tuple[str, ...] = ()
    model: str | tuple[str, ...] = ()
    runner: str = "agent"
    # For the runner `acp`: a preset's name or a command, and the file of a subscription's login that its box gets.
    agent: str | tuple[str, ...] = ()
    login: str | None = None
    # In a fleet, the workers that run it.
    pool: Annotated[str, Meta(pattern=POOL_NAME)] = DEFAULT_POOL
    verbs: tuple[str, ...] = ("finish",)
    read: tuple[Glob, ...] = ()
    hide: tuple[Glob, ...] = ()
    reveal: tuple[Glob, ...] = ()
    write: tuple[Glob, ...] = ()
    # Folders of documents to search, read and cite. A contract holds their real paths.
    sources: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    # Regular expressions for what is taken out of output, besides secrets.
    redact: tuple[str, ...] = ()
    declared: dict[Name, Declared] = {}
    prometheus: Prometheus | None = None
    # In place of the project's, for a submitted task of this role or a workflow that uses it.
    checks: tuple[Annotated[str, Meta(pattern=r"\S")], ...] = ()
    ask_first: tuple[str, ...] = ()
    unattended: tuple[str, ...] = ()
    delegates: tuple[str, ...] = ()
    outcomes: Annotated[tuple[Proposable, ...], Meta(min_length=1)] = ("answered", "gave_up", "denied")
    result: dict[str, Any] | None = None
    # Whether a change must bring a test that Longrein sees fail without it. The result names its command, as `test`.
    reproduce: bool = False
    limits: Limits = Limits()

    def __post_init__(self) -> None:
        require_globs(*self.read, *self.hide, *self.reveal, *self.write)
        for pattern in self.redact:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"`{pattern}` in `redact` is not a regular expression: {error}") from None

    @property
    def models(self) -> tuple[str, ...]:
        return (self.model,) if isinstance(self.model, str) else self.model

    @property
    def needs_default_model(self) -> bool:
        return self.runner in MODEL_RUNNERS and not self.model and not (self.login and self.runner == "acp")

    @property
    def delivers(self) -> bool:
        return "delivered" in self.outcomes

    @property
    def changes_files(self) -> bool:
        """False also for a role that delivers its changes straight to an outside system."""
        return self.delivers and self.runner != "browser"


def lists(patterns: Iterable[str], verb: str) -> bool:
    """Whether a role's list of verbs, which may hold `SERVER.*`, names this one."""
    return any(fnmatchcase(verb, pattern) for pattern in patterns)


def closure(names: Iterable[str], role_named: Callable[[str], Role]) -> dict[str, Role]:
    """These roles, and all that they can start at any depth."""
    found: dict[str, Role] = {}
    for name in (pending := list(names)):
        if name not in found:
            found[name] = role_named(name)
            pending += found[name].delegates
    return found


def inherit(name: str, written: dict[str, Any], parent: Role | None, where: str) -> Role:
    """The role that `written` describes, with what it leaves out taken from `parent`."""
    written = {key: value for key, value in written.items() if key != "extends" and value is not None} | {"name": name}
    own = convert(written, Role, where)
    if own.declared:
        verbs = parent.verbs if parent and "verbs" not in written else own.verbs
        own = msgspec.structs.replace(own, verbs=tuple(dict.fromkeys((*verbs, *own.declared))))
        written["verbs"] = own.verbs
    if parent is None:
        return _careful(own)
    changes = {key: getattr(own, key) for key in written}
    for key in ADDITIVE:
        changes[key] = tuple(dict.fromkeys(getattr(parent, key) + getattr(own, key)))
    changes["declared"] = parent.declared | own.declared
    limits = {key: getattr(own.limits, key) for key in written.get("limits", ())}
    changes["limits"] = msgspec.structs.replace(parent.limits, **limits)
    return _careful(msgspec.structs.replace(parent, **changes))


def _careful(role: Role) -> Role:
    """A script can run commands, so a role that asks first for `shell` does so for `script` too."""
    uncovered = lists(role.verbs, "script") and lists(role.ask_first, "shell") and not lists(role.ask_first, "script")
    return msgspec.structs.replace(role, ask_first=(*role.ask_first, "script")) if uncovered else role


def widenings(role: Role, ceiling: Role) -> list[str]:
    """Each way in which `role` reaches further than `ceiling`."""
    found = [f"verbs: {verb}" for verb in role.verbs if not lists(ceiling.verbs, verb)]
    for key in GRANTS:
        found += [f"{key}: {entry}" for entry in getattr(role, key) if entry not in getattr(ceiling, key)]
    for key in ("read", "write"):
        found += [f"{key}: {glob}" for glob in getattr(role, key) if not covers(getattr(ceiling, key), glob)]
    found += [f"no longer hides: {glob}" for glob in ceiling.hide if not covers(role.hide, glob)]
    # A pattern runs in the supervisor, where one that backtracks without end would hold up every task.
    found += [f"redact: {pattern}" for pattern in role.redact if pattern not in ceiling.redact]
    found += [f"no longer redacts: {pattern}" for pattern in ceiling.redact if pattern not in role.redact]
    for name, verb in role.declared.items():
        if verb != ceiling.declared.get(name):
            found.append(f"declares {name}: {msgspec.json.encode(verb).decode()}")
    found += [f"no longer asks first: {verb}" for verb in ceiling.ask_first if verb not in role.ask_first]
    found += [f"no longer checks: {check}" for check in ceiling.checks if check not in role.checks]
    if ceiling.models and not (role.models and set(role.models) <= set(ceiling.models)):
        found.append(f"model: {', '.join(role.models) or 'the default'}")
    if ceiling.reproduce and not role.reproduce:
        found.append("no longer reproduces the fault")
    if role.prometheus and role.prometheus != ceiling.prometheus:
        found.append(f"prometheus: {msgspec.json.encode(role.prometheus).decode()}")
    for key, limit in msgspec.structs.asdict(role.limits).items():
        if limit > getattr(ceiling.limits, key):
            found.append(f"limits: {key} {limit:g}")
    for key in ("runner", "agent", "login", "pool"):
        if (value := getattr(role, key)) and value != getattr(ceiling, key):
            found.append(f"{key}: {value}")
    return found
