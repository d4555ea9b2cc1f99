"""Turns what a person asks for into a contract. Bad input is refused here, before anything is queued."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from longrein.client import workflows
from longrein.core import recovery, servers
from longrein.core.config import Config, Port, Project
from longrein.core.contract import Check, Contract, Destination, Model, Snapshot
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.core.role import Role
from longrein.core.scope import Glob, Scope, require_globs
from longrein.core.workflow.handover import Handover, planner_role
from longrein.environment import snapshot
from longrein.environment.snapshot import Location
from longrein.settings import agents, detection, extensions, keys, models, scripts, trust
from longrein.settings.config import project_settings
from longrein.settings.places import Places
from longrein.settings.roles import DEFAULT_ROLE, Roles
from longrein.settings.sources import with_real_sources
from longrein.trees.git import Git

# About 60,000 tokens. Anything longer belongs in a file that the agent can search.
MAX_GOAL = 250_000
# Nobody else can write to the store while they are being queued.
MAX_GOALS = 1000

Text = Annotated[str, Meta(pattern=r"\S")]


class Submission(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    goal: str = ""
    role: str = DEFAULT_ROLE
    model: str | None = None
    agent: Text | None = None
    checks: tuple[Text, ...] = ()
    no_check: bool = False
    forbid: tuple[Text, ...] = ()
    protect: tuple[Glob, ...] = ()
    allow_test_changes: tuple[Glob, ...] = ()
    sources: tuple[Text, ...] = ()
    allow_hosts: tuple[Text, ...] = ()
    env: tuple[Text, ...] = ()
    ports: tuple[Port, ...] = ()
    base: str | None = None
    budget: Annotated[float, Meta(gt=0, le=1e9)] | None = None
    key: Text | None = None
    priority: Annotated[int, Meta(ge=-1000, le=1000)] = 0
    deliver: Literal["branch", "push", "pull_request"] = "branch"
    remote: Text = "origin"
    # The number or the address of a GitHub issue, which becomes the goal.
    issue: Text | None = None
    # Whether a person converses with the role before it finishes.
    chat: bool = False
    # A workflow to run: a file, a name, or the workflow itself. The goal may then be empty.
    workflow: Text | dict[str, Any] | None = None
    # For a role that plans: confirm its intent in advance; or take its plan as the result, and run none of it.
    yes: bool = False
    plan_only: bool = False
    # Passed to the role's runner.
    input: Any = None

    def __post_init__(self) -> None:
        require_globs(*self.protect, *self.allow_test_changes)

    @classmethod
    def of(cls, goal: str, **options: Any) -> "Submission":
        if isinstance(options.get("budget"), float) and not 0 < options["budget"] < math.inf:
            raise Problem("The budget must be a number of dollars above zero.")  # JSON would drop a NaN.
        try:
            return convert(msgspec.json.decode(msgspec.json.encode({"goal": goal, **options})), cls, "The task")
        except UnicodeEncodeError:
            raise Problem("The goal and the options must be UTF-8 text.") from None


def checked_goal(text: str) -> str:
    goal = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if not goal:
        raise Problem("The goal is empty; say what the task should achieve.")
    if len(goal) > MAX_GOAL:
        raise Problem(f"The goal is longer than {MAX_GOAL:,} characters; put the material in a file and name that.")
    return goal


def of_many(goals: Sequence[str], options: Mapping[str, Any]) -> tuple[list[str], Submission]:
    """The goals, checked, and the submission of the first, which stands for them all."""
    if isinstance(goals, str) or not 0 < len(goals) <= MAX_GOALS:
        raise Problem(f"Give a list of 1 to {MAX_GOALS:,} goals.")
    asked = Submission.of(goals[0], **options)
    if asked.key or asked.issue or asked.workflow:
        raise Problem("A `key`, an `issue` or a `workflow` belongs to one task; use `submit` for each.")
    return [checked_goal(Submission.of(goal).goal) for goal in goals], asked


def draft(places: Places, config: Config, where: Location, asked: Submission, path: str, *, keyless: bool) -> Contract:
    """The contract, still without its snapshot. A `keyless` one is only for looking at."""
    goal = "" if asked.workflow and not asked.goal.strip() else checked_goal(asked.goal)
    catalogue = Roles(places, where.root)
    goal, role, input = _subject(places, where, catalogue, asked, goal)
    role = with_real_sources(_with_options(role, asked), where.root, where.folder, asked.sources)
    roles = catalogue.closure(role.delegates)
    roles = {name: with_real_sources(other, where.root, where.folder) for name, other in roles.items()}
    for each in (role, *roles.values()):
        extensions.require(each)
    trust.require(places, where.root, trust.requests(config, where.root, catalogue, {role.name, *roles}))
    settings = project_settings(config, where.root)
    if settings.box_kind not in extensions.BOXES:
        extensions.find("box", settings.box_kind, extensions.BOXES)
    default_model, usable = _models(config, asked, [role, *roles.values()], keyless)
    for each in (each for each in (role, *roles.values()) if each.runner == "acp"):
        agents.check(config, each, [usable[name] for name in each.models or [default_model] if name], path)
        needed = scripts.named_in(agents.of_role(config, each, None).command, where.root)
        settings = msgspec.structs.replace(settings, mounts=tuple(dict.fromkeys(settings.mounts + needed)))
    return Contract(
        goal=goal,
        role=role,
        snapshot=Snapshot(str(where.root), ""),
        base="",
        path=path,
        settings=settings,
        roles=roles,
        models=usable,
        default_model=default_model,
        servers=servers.named((verb for each in (role, *roles.values()) for verb in each.verbs), config.mcp),
        checks=_checks(asked, role, roles, settings, where),
        forbid=asked.forbid,
        protect=_from_top(asked.protect, where),
        allow_test_changes=_from_top(asked.allow_test_changes, where),
        deliver=asked.deliver,
        destination=_destination(config, where, asked, keyless),
        input=input,
    )


def with_issue(config: Config, where: Location, asked: Submission) -> Submission:
    if not asked.issue:
        return asked
    from longrein.client import forge

    to = forge.destination(config, where, asked.remote, asked.base, github=True)
    found = forge.issue(config, to, asked.issue)
    key = asked.key or f"{to.repository.lower()}#{found.number}"
    return msgspec.structs.replace(asked, goal=forge.goal(found, asked.goal), key=key, issue=str(found.number))


def with_snapshot(places: Places, where: Location, contract: Contract, ref: str | None) -> Contract:
    scope = Scope(("**",), hide=contract.role.hide, reveal=contract.role.reveal)
    taken = snapshot.take(places, where, scope, contract.settings.include, ref)
    if where.is_repository and contract.role.changes_files and Git(where.root).commit_id("refs/heads/longrein"):
        raise Problem("Git cannot make `longrein/…` beside your branch `longrein`; rename it with `git branch -m`.")
    if contract.settings.in_a_container:
        # A virtualenv points at the Python that made it, which an image does not have.
        portable = tuple(path for path in taken.carried if not (where.root / path / "pyvenv.cfg").exists())
        taken = msgspec.structs.replace(taken, carried=portable)
    return msgspec.structs.replace(contract, snapshot=taken, base=taken.tree)


def _destination(config: Config, where: Location, asked: Submission, keyless: bool) -> Destination | None:
    if asked.deliver == "branch":
        return None
    from longrein.client import forge

    to = forge.destination(config, where, asked.remote, asked.base, github=asked.deliver == "pull_request")
    if to.forge and not keyless:
        forge.connect(config, to)  # A missing token should show before the work, and not after it.
    return msgspec.structs.replace(to, issue=int(asked.issue) if asked.issue else None)


def _subject(places: Places, where: Location, roles: Roles, asked: Submission, goal: str) -> tuple[str, Role, Any]:
    """The goal, the role and the runner's input."""
    if asked.workflow:
        if asked.role != DEFAULT_ROLE:
            raise Problem("Give either --role or --workflow, not both: a workflow names its own roles.")
        return workflows.prepare(places, where, roles, asked.workflow, goal)
    role = roles.get(asked.role)
    if asked.plan_only:
        if "plan" not in role.verbs:
            raise Problem(f"The role `{role.name}` cannot plan: it lacks the verb `plan`.")
        return goal, planner_role(role), Handover(plan_only=True)
    return goal, role, Handover(confirmed=True) if asked.yes and asked.input is None else asked.input


def _with_options(role: Role, asked: Submission) -> Role:
    if asked.chat:
        if role.runner not in ("agent", "chat"):
            raise Problem(f"The role {role.name} cannot chat: its runner is `{role.runner}`, not `agent`.")
        role = msgspec.structs.replace(role, runner="chat")
    limits = msgspec.structs.replace(role.limits, usd=asked.budget or role.limits.usd)
    if asked.agent:
        # A login is granted to one agent, and does not pass to another.
        login = role.login if asked.agent == role.agent else None
        role = msgspec.structs.replace(role, runner="acp", agent=asked.agent, login=login)
    return msgspec.structs.replace(role, limits=limits, model=() if asked.model else role.model)


def _models(config: Config, asked: Submission, roles: list[Role], keyless: bool) -> tuple[str | None, dict[str, Model]]:
    default = None
    if any(role.needs_default_model for role in roles):
        try:
            default = asked.model or keys.default_model(config)
        except Problem:
            if not keyless:
                raise
    names = {name for role in roles for name in role.models} | ({default} if default else set())
    usable = {name: models.resolve(config, name) for name in sorted(names)}
    for model in () if keyless or config.temporal else usable.values():  # Workers have their own keys.
        if model.needs_key:
            keys.required(config, model)
    return default, usable | {model.name: model for model in usable.values()}


def _checks(
    asked: Submission, role: Role, roles: dict[str, Role], settings: Project, where: Location
) -> tuple[Check, ...]:
    if asked.checks and asked.no_check:
        raise Problem("Give either --check or --no-check, not both.")
    of_roles = [check for each in (role, *(roles.values() if asked.workflow else ())) for check in each.checks]
    named = asked.checks or (() if asked.no_check else of_roles)
    for command in named or (() if asked.no_check else settings.checks or ()):
        if recovery.is_check(command):
            recovery.require(command, [role, *roles.values()], asked.allow_hosts)
        elif command.startswith("@"):
            extensions.check(command)
    # The project's checks are about changes. They do not keep a read-only role from studying a red test.
    if named or asked.no_check or not role.changes_files:
        return tuple(map(Check, dict.fromkeys(named)))
    if settings.checks is not None:
        top = f"cd {'../' * len(Path(where.folder).parts)} && " if where.folder else ""
        return tuple(Check(line if line.startswith("@") else top + line) for line in dict.fromkeys(settings.checks))
    return tuple(Check(command, named=False) for command in detection.checks(where.root, where.folder))


def _from_top(globs: tuple[str, ...], where: Location) -> tuple[str, ...]:
    """A glob typed in a subfolder may be meant from there or from the top, so it stands for both."""
    found = []
    for glob in globs:
        if glob.startswith(f"{where.root}/"):
            found.append(glob)  # In a project at /app, this may as well mean its own folder `app`.
            glob = glob.removeprefix(str(where.root))
        glob = glob[1:] if glob.startswith("./") else glob
        found += [glob, f"/{where.folder}/{glob.lstrip('/')}"] if where.folder and "/" in glob.rstrip("/") else [glob]
    return tuple(found)
