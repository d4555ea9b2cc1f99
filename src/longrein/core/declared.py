"""A verb that a role declares: a fixed argument vector with typed parameters, and no shell."""

import math
import re
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.events import Effect

MAX_ARGUMENT = 100_000
# Stands for a word that is the same when a call is tried again, and different for any other call.
KEY = "key"
_PLACEHOLDER = re.compile(r"(?<![$%])\{([A-Za-z_]\w*)\}")
_TYPES: dict[str, tuple[type, ...]] = {"string": (str,), "integer": (int,), "number": (int, float), "boolean": (bool,)}

Name = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}\Z")]


class Parameter(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    type: Literal["string", "integer", "number", "boolean"] = "string"
    description: str = ""
    enum: tuple[str | int, ...] = ()
    pattern: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    # With none, the parameter is required.
    default: str | int | float | bool | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ValueError(f"`pattern` is not a regular expression: {error}") from None
        if self.default is not None and (why := self.misfit(self.default)):
            raise ValueError(f"`default` {why}")

    def misfit(self, value: Any) -> str | None:
        if type(value) not in _TYPES[self.type]:
            return f"must be of type {self.type}"
        if self.enum:
            return None if value in self.enum else f"must be one of: {', '.join(map(str, self.enum))}"
        if isinstance(value, str):
            if "\0" in value or len(value) > MAX_ARGUMENT:
                return f"must be text of at most {MAX_ARGUMENT:,} characters"
            return f"must match {self.pattern}" if self.pattern and not re.fullmatch(self.pattern, value) else None
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        return None if low <= value <= high else f"must be from {low:g} to {high:g}"


class Declared(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    run: Annotated[tuple[str, ...], Meta(min_length=1)]
    effect: Effect = "external"
    description: str = ""
    params: dict[Name, Parameter] = {}
    # Says what `run` would do, without doing it.
    rehearse: tuple[str, ...] = ()
    # Finds out whether an interrupted `run` took effect.
    look_up: tuple[str, ...] = ()
    idempotent: bool = False
    hosts: tuple[str, ...] = ()
    secrets: tuple[str, ...] = ()
    # Whether a verb with hosts or secrets runs on the agent's files, and so on whatever code the agent has written.
    sees_changes: bool = False
    timeout_s: Annotated[float, Meta(gt=0, le=3600)] = 120

    def __post_init__(self) -> None:
        for argv in filter(None, (self.run, self.rehearse, self.look_up)):
            if _PLACEHOLDER.search(argv[0]):
                raise ValueError("The program cannot be a parameter")
        if unused := set(self.params).difference(_PLACEHOLDER.findall(" ".join(self.run))):
            raise ValueError(f"`run` has no `{{{min(unused)}}}` for the parameter of that name")
        if self.effect == "workspace" and (self.hosts or self.secrets):
            raise ValueError("A `workspace` verb runs in the agent's box, and cannot have hosts or secrets of its own")

    def __str__(self) -> str:
        grants = {"network": self.hosts, "secrets": self.secrets}
        listed = (f"{label}: {' '.join(entries)}" for label, entries in grants.items() if entries)
        return "; ".join([" ".join(self.run), self.effect, *listed, *["on the agent's files"] * self.sees_changes])

    def parse(self, given: dict[str, Any]) -> dict[str, Any]:
        if unknown := set(given) - set(self.params):
            raise Problem(f"There is no argument `{min(unknown)}`{nearest(min(unknown), self.params)}")
        values = {name: kind.default if given.get(name) is None else given[name] for name, kind in self.params.items()}
        for name, value in values.items():
            if why := "is required" if value is None else self.params[name].misfit(value):
                raise Problem(f"The argument `{name}` {why}.")
            leads = any(word.startswith(f"{{{name}}}") for word in (*self.run, *self.rehearse, *self.look_up))
            if leads and isinstance(value, str) and value.startswith("-") and not self.params[name].enum:
                raise Problem(f"The argument `{name}` must not start with `-`.")
        return values


def filled(argv: tuple[str, ...], values: dict[str, Any], key: str) -> list[str]:
    """Each value stays inside the one argument that names it. Braces around any other word are plain text."""
    words = {KEY: key} | {
        name: str(value).lower() if type(value) is bool else str(value) for name, value in values.items()
    }
    return [_PLACEHOLDER.sub(lambda found: words.get(found[1], found[0]), word) for word in argv]
