"""The check `@recovered`: whose metrics it reads, and which conditions must hold."""

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from longrein.core.errors import Problem
from longrein.core.hosts import Host, address_of
from longrein.core.prometheus import Condition, Prometheus
from longrein.core.role import Role

CHECK = "@recovered"


class Watch(NamedTuple):
    role: Role
    prometheus: Prometheus
    conditions: list[Condition]


def is_check(command: str) -> bool:
    return command.split()[:1] == [CHECK]


def watch(command: str, roles: Iterable[Role]) -> Watch:
    """On the first of the roles that has a Prometheus. A condition in the command takes the place of `healthy`."""
    role = next((role for role in roles if role.prometheus), None)
    if not role or not role.prometheus:
        raise Problem(
            f"The check `{CHECK}` reads a Prometheus, and no role here has one. Add `prometheus: {{url: …, healthy: "
            "[…]}` and its host to the role, as docs/jobs/incident.md shows."
        )
    own = command.strip().removeprefix(CHECK).strip()
    if not (written := (own,) if own else role.prometheus.healthy):
        raise Problem(
            f"Nothing says what recovery means: add `healthy` to the `prometheus` of the role {role.name}, or give "
            f"--check '{CHECK} QUERY < NUMBER'."
        )
    return Watch(role, role.prometheus, [Condition.parse(text) for text in written])


def require(command: str, roles: Iterable[Role], more_hosts: Iterable[str]) -> None:
    """A check that could never pass is refused at submission, and not found out after the remedy."""
    role, prometheus, _ = watch(command, roles)
    url = urlsplit(prometheus.url)
    name, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    if not role.secrets and not any(Host.parse(host).covers(name, port) for host in (*role.hosts, *more_hosts)):
        raise Problem(f"The role {role.name} cannot reach its Prometheus: add {address_of(name, port)} to its `hosts`.")
