"""Drafts the contract for a submission: its role, models, checks, destination and snapshot."""

import os
from typing import Any

import msgspec

from longrein.client.submission import Submission, checked_goal
from longrein.client.submitting import access, checks, workflows
from longrein.core import servers
from longrein.core.config import Config
from longrein.core.contract import Contract, Destination, Model, Snapshot
from longrein.core.errors import Problem
from longrein.core.role import Role
from longrein.core.scope import Scope
from longrein.core.workflow.handover import Handover, planner_role
from longrein.environment import snapshot
from longrein.environment.snapshot import Location
from longrein.settings import agents, extensions, keys, models, scripts, trust
from longrein.settings.config import project_settings
from longrein.settings.places import Places
from longrein.settings.roles import DEFAULT_ROLE, Roles
from longrein.settings.sources import with_real_sources
from longrein.trees.git import Git
lazy from longrein.client.submitting import forge


def draft(places: Places, config: Config, where: Location, asked: Submission, *, keyless: bool) -> Contract:
    """The contract, still without its snapshot. A `keyless` one is only for looking at."""
    goal = "" if asked.workflow and not asked.goal.strip() else checked_goal(asked.goal)
    catalogue, path = Roles(places, where.root), os.environ.get("PATH", os.defpath)
    goal, role, input = _subject(places, where, catalogue, asked, goal, keyless)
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
    drafted = Contract(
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
        checks=checks.choose(asked, role, roles, settings, where),
        forbid=asked.forbid,
        protect=_from_top(asked.protect, where),
        allow_test_changes=_from_top(asked.allow_test_changes, where),
        deliver=asked.deliver,
        destination=_destination(config, where, asked, keyless),
        input=input,
    )
    return access.settled(config, drafted, asked.allow_hosts, asked.env, asked.ports)


def with_issue(config: Config, where: Location, asked: Submission) -> Submission:
    if not asked.issue:
        return asked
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
    to = forge.destination(config, where, asked.remote, asked.base, github=asked.deliver == "pull_request")
    if to.forge and not keyless and not config.temporal:
        forge.connect(config, to)  # A missing token should show before the work, and not after it.
    return msgspec.structs.replace(to, issue=int(asked.issue) if asked.issue else None)


def _subject(
    places: Places, where: Location, roles: Roles, asked: Submission, goal: str, keyless: bool
) -> tuple[str, Role, Any]:
    """The goal, the role and the runner's input."""
    if asked.workflow:
        if asked.role != DEFAULT_ROLE:
            raise Problem("Give either --role or --workflow, not both: a workflow names its own roles.")
        return workflows.prepare(places, where, roles, asked.workflow, goal, keyless=keyless)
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
        role = msgspec.structs.replace(role, runner="chat", outcomes=tuple(dict.fromkeys((*role.outcomes, "answered"))))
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
