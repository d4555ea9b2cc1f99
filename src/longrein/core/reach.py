"""What a task can and cannot touch, as the list that people read."""

import shlex
from collections.abc import Iterable, Mapping

from longrein.core.contract import Contract
from longrein.core.leases import held_verbs
from longrein.core.role import DEFAULT_POOL, Limits, Role
from longrein.core.scope import ALWAYS_PROTECTED, HIDDEN_BY_DEFAULT

Reach = dict[str, list[str]]


def of_role(role: Role, protect: Iterable[str] = ()) -> Reach:
    always = {
        "verbs": role.verbs,
        "can read": role.read,
        "cannot see": (*role.hide, *HIDDEN_BY_DEFAULT),
        "can write": role.write,
        "cannot write": (*protect, *ALWAYS_PROTECTED),
        "network": role.hosts,
        "secrets": role.secrets,
        "can start": role.delegates,
        "outcomes": role.outcomes,
        "limits": _limits(role.limits),
    }
    optional = {"but can see": role.reveal, "asks first": role.ask_first, "unattended": role.unattended}
    if role.runner == "acp":
        optional["agent"] = (role.agent if isinstance(role.agent, str) else shlex.join(role.agent),)
        optional["login in the box"] = (role.login,) if role.login else ()
    optional["runs in the pool"] = (role.pool,) if role.pool != DEFAULT_POOL else ()
    if role.prometheus:
        optional |= {"metrics at": (role.prometheus.url,), "healthy means": role.prometheus.healthy}
    declared = [f"{name} ({verb})" for name, verb in held_verbs(role).items()]
    return _rows(always, {"documents in": role.sources, **optional, "own verbs": declared, "redacts": role.redact})


def through(role: Role, beneath: Mapping[str, Role]) -> Reach:
    """What a role can have done by the roles beneath it, which are those that it can start at any depth."""
    listed = [of_role(other) for other in beneath.values()]
    keys = ("verbs", "can read", "but can see", "can write", "network", "secrets", "unattended", "can start")
    rows = {f"through them: {key}": dict.fromkeys(e for one in listed for e in one.get(key, ())) for key in keys}
    both = role.delegates and role.write
    return _rows({}, rows | {"warning": ["it can both start tasks and edit files"] if both else []})


def of_contract(contract: Contract) -> Reach:
    settings = contract.settings
    optional = {
        **{f"{name} stands for": registry.hosts for name, registry in contract.registries.items()},
        "box": [*contract.caveats] or [*filter(None, (contract.settings.box, contract.settings.image))],
        "ignored files in the box": contract.snapshot.carried,
        "extra mounts": contract.settings.mounts,
        "variables": [entry.partition("=")[0] for entry in settings.env],
        "forwarded ports": map(str, settings.ports) if settings.ports else (),
        "set-up": [f"{settings.setup} (network: {' '.join(settings.setup_hosts) or 'none'})"] * bool(settings.setup),
        "MCP servers": [f"{name} ({server})" for name, server in contract.servers.items()],
        "pushes to": [contract.destination.url] if contract.destination else [],
        "may change tests": contract.allow_test_changes,
        "told not to (not enforced)": contract.forbid,
        "model": [f"{model.name} at {model.base_url}" for model in contract.fallbacks],
    }
    checks = {"checks": [check.command for check in contract.checks]}
    return (
        of_role(contract.role, contract.scope.protect)
        | through(contract.role, contract.roles)
        | _rows(checks, optional)
    )


def _rows(always: Mapping[str, Iterable[str]], optional: Mapping[str, Iterable[str]]) -> Reach:
    shown = {label: entries for label, entries in optional.items() if entries}
    return {label: list(entries) for label, entries in {**always, **shown}.items()}


def _limits(limits: Limits) -> list[str]:
    return [f"${limits.usd:g}", f"{limits.turns} turns", f"{limits.minutes:g} minutes", f"{limits.tokens:,} tokens"]
