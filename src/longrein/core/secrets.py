"""How the user's config describes a secret. No value is ever in here."""

import re
from typing import Annotated
from urllib.parse import unquote, urlsplit

from msgspec import Meta, Struct

Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]
Rule = Annotated[str, Meta(pattern=r"^(\*|[A-Z]+) /\S*\Z")]


class Secret(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    env: Variable | None = None
    file: str | None = None
    command: tuple[str, ...] = ()
    # The service that it is for. With none, it is only for the box of a declared verb or an MCP server.
    url: str | None = None
    # Methods, and paths below `url`.
    allow: tuple[Rule, ...] = ("GET /**", "HEAD /**")
    header: Annotated[str, Meta(pattern=r"^[\w-]+: .*\{\}.*\Z")] = "Authorization: Bearer {}"
    # The variable that tells a box its base URL. The default is the secret's name and `_URL`.
    url_env: Variable | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.env, self.file, self.command))) != 1:
            raise ValueError("A secret comes from exactly one of `env`, `file` and `command`")
        if self.url:
            url = urlsplit(self.url)
            if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.username or url.query:
                raise ValueError("`url` must be http or https, with no login and no query")

    @property
    def base_path(self) -> str:
        return urlsplit(self.url or "").path.rstrip("/")

    def __str__(self) -> str:
        return f"{', '.join(self.allow)} at {self.url}" if self.url else "its value, in a box apart from the agent's"

    def url_variable(self, name: str) -> str:
        return self.url_env or f"{name}_URL"

    def briefing(self, name: str) -> str:
        return f"Requests to ${self.url_variable(name)} are signed in with {name}, and sent on: {self}."

    def allows(self, method: str, target: str) -> bool:
        path = target.partition("?")[0]
        # Servers differ on what these mean, so no rule could be sure to hold for them.
        if re.search(r"[\\;#\x00-\x1f]|//|%[0-9a-f]{2}|/\.\.?(/|$)", unquote(path), re.IGNORECASE):
            return False
        below = [
            form[len(self.base_path) :] or "/" if f"{form}/".startswith(f"{self.base_path}/") else ""
            for form in (path, unquote(path))
        ]
        return any(
            methods in ("*", method) and all(_pattern(glob).fullmatch(form) for form in below)
            for methods, glob in map(str.split, self.allow)
        )


def address(name: str) -> str:
    """What the supervisor files a secret's value under."""
    return f"secret {name}"


def _pattern(glob: str) -> re.Pattern[str]:
    return re.compile(re.escape(glob).replace(r"\*\*", ".*").replace(r"\*", "[^/]*"))
