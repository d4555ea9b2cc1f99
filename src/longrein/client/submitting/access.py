"""Settles at submission what a task reaches beyond its files: hosts, variables, ports and secrets."""

import os
import re
from collections.abc import Iterator, Sequence

import msgspec

from longrein.core import leases
from longrein.core.config import Config
from longrein.core.contract import Contract
from longrein.core.errors import Problem
from longrein.core.hosts import REGISTRIES, Host
from longrein.core.role import Role
from longrein.core.secrets import address
from longrein.settings import keys, secrets
lazy from longrein.core.redaction import Redactor
lazy from longrein.environment import registries

INDEX_VARIABLES = {
    "pypi": ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"),
    "npm": ("npm_config_registry", "NPM_CONFIG_REGISTRY"),
}
_SET_BY_THE_BOX = ("PATH", "HOME")


def settled(
    config: Config, contract: Contract, hosts: Sequence[str], env: Sequence[str], ports: Sequence[int]
) -> Contract:
    """The contract with the submitter's own additions, which hold for every role that the task may start."""

    def widened(role: Role) -> Role:
        return msgspec.structs.replace(role, hosts=tuple(dict.fromkeys((*role.hosts, *map(str.lower, hosts)))))

    role, roles = widened(contract.role), {name: widened(role) for name, role in contract.roles.items()}
    grants = [grant for each in (role, *roles.values()) for grant in leases.of_role(each)]
    named = {grant.removeprefix("host:") for grant in grants if grant.startswith("host:")}
    named |= {host for server in contract.servers.values() for host in server.hosts}
    named |= set(contract.settings.setup_hosts if contract.settings.setup else ())
    for host in named:
        Host.parse(host)
    for each in (role, *roles.values()):
        _check_secrets(config, each)
    indexes = {name: next(filter(None, map(os.environ.get, names)), "") for name, names in INDEX_VARIABLES.items()}
    found = {}
    for name in {host.lower() for host in named}.intersection(REGISTRIES):
        found[name] = registries.find(name, contract.path, indexes[name])
    settings = msgspec.structs.replace(
        contract.settings,
        env=tuple(_variables(config, contract, env)),
        ports=tuple(dict.fromkeys((*contract.settings.ports, *ports))),
    )
    indexes = {name: url for name, url in indexes.items() if url and "@" not in url}
    return msgspec.structs.replace(
        contract, role=role, roles=roles, settings=settings, registries=found, indexes=indexes
    )


def secret_values(config: Config) -> dict[str, str]:
    """Those that come from this environment, by address. Even the ones that a task cannot use are redacted."""
    return {address(name): value for name, value in secrets.from_environment(config).items()}


def _check_secrets(config: Config, role: Role) -> None:
    for name in leases.secrets_of(role):
        if not secrets.described(config, name).url and name in role.secrets:
            raise Problem(
                f"The secret {name} has no `url`, so no gateway can keep it out of the agent's box. Give it one, or "
                f"move it from the `secrets` of role {role.name} to those of a verb that the role declares."
            )


def _variables(config: Config, contract: Contract, given: Sequence[str]) -> Iterator[str]:
    """Each as NAME=VALUE. One that only a config file names, and that is not set, is left out."""
    for entry in (*contract.settings.env, *given):
        name, has_value, value = entry.partition("=")
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or name in _SET_BY_THE_BOX or "\0" in value:
            raise Problem(f"`{name}` cannot be passed to a box: write NAME or NAME=VALUE, for any but PATH and HOME.")
        if not has_value and name not in os.environ:
            if entry in given:
                raise Problem(f"The variable {name} is not set.")
            continue
        value = value if has_value else os.environ[name]
        if _holds_a_secret(config, contract, value):
            raise Problem(f"{name} holds a secret, and the agent can read a plain variable. Use `[secrets.{name}]`.")
        yield f"{name}={value}"


def _holds_a_secret(config: Config, contract: Contract, value: str) -> bool:
    known = [keys.from_environment(config, model) or "" for model in contract.keyed]
    return Redactor([*known, *secrets.from_environment(config).values()], (), bytes).text(value) != value
