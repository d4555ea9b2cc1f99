"""An MCP server as the user's config describes it."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.events import Effect

ServerName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]


class Server(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    # A program that speaks on standard input and output, and the grants of its box.
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    mounts: tuple[str, ...] = ()
    workspace: bool | None = None
    # Or an address that speaks streamable HTTP, and the name of the secret that is its bearer token.
    url: Annotated[str, Meta(pattern=r"^https?://[^/@\s]+(/\S*)?$")] | None = None
    token: str | None = None

    effect: Effect = "external"
    # By a tool's name or a glob. The first that matches counts.
    effects: dict[str, Effect] = {}
    timeout_s: Annotated[float, Meta(gt=0)] = 120

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise ValueError("An MCP server needs either `command` or `url`")
        if self.url and (self.env or self.hosts or self.secrets or self.mounts):
            raise ValueError("A server with a `url` has no box, and so no `env`, `hosts`, `secrets` or `mounts`")
        if self.url and "workspace" in (self.effect, *self.effects.values()):
            raise ValueError("A server with a `url` is outside the box, so its effects are `read` or `external`")
        if self.command and self.token:
            raise ValueError("`token` is for a server with a `url`; one with a `command` takes `secrets`")

    def effect_of(self, tool: str) -> Effect:
        """What a server says about its own tools is a hint from a stranger, and is not asked."""
        return next((effect for glob, effect in self.effects.items() if fnmatchcase(tool, glob)), self.effect)

    @property
    def sees_workspace(self) -> bool:
        """By default not with grants of its own, which a file that the agent plants there could take over."""
        return bool(self.command) and (not (self.hosts or self.secrets) if self.workspace is None else self.workspace)

    @property
    def all_secrets(self) -> tuple[str, ...]:
        return (self.token,) if self.token else self.secrets

    @property
    def recordable(self) -> Server:
        """Without the parts in which people put keys. A contract is stored and exported, and holds only this."""
        return replace(self, env={}, url=self.url and self.url.partition("?")[0])

    def __str__(self) -> str:
        grants = {"network": self.hosts, "secrets": self.all_secrets, "mounts": self.mounts}
        listed = [f"{label}: {text}" for label, entries in grants.items() if (text := " ".join(entries))]
        sees = ["sees the workspace"] if self.sees_workspace else []
        return "; ".join([self.url or shlex.join(self.command), *sees, *listed])


def named(verbs: Iterable[str], known: Mapping[str, Server]) -> dict[str, Server]:
    """The servers whose tools a role's list of verbs names."""
    return {name: known[name].recordable for name in _names(verbs, known)}


def _names(verbs: Iterable[str], known: Mapping[str, Server]) -> Iterator[str]:
    for entry in verbs:
        server, dot, _ = entry.partition(".")
        if dot and server not in known:
            raise Problem(
                f"The role lists `{entry}`, but your config.toml has no [mcp.{server}]{nearest(server, known)}"
            )
        if dot:
            yield server
