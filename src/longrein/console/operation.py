"""A function over the client, described well enough to be served by HTTP or MCP and to be documented."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import msgspec

from longrein.client import Client
from longrein.core.documents import convert


class Operation(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    run: Callable[..., Any]

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: type[msgspec.Struct] | None = None) -> Operation:
        """The parameters after the first are its arguments, unless a struct is given for them."""
        name = function.__name__.rstrip("_")
        _, *parameters = inspect.signature(function).parameters.values()
        fields: list[Any] = [
            (one.name, one.annotation, msgspec.NODEFAULT if one.default is one.empty else one.default)
            for one in parameters
        ]
        arguments = arguments or msgspec.defstruct(name, fields, forbid_unknown_fields=True)
        return cls(name, inspect.getdoc(function) or "", arguments, function)

    @property
    def schema(self) -> dict[str, Any]:
        whole = msgspec.json.schema(self.arguments)
        schema: dict[str, Any] = whole["$defs"].pop(self.arguments.__name__)
        return schema | ({"$defs": whole["$defs"]} if whole["$defs"] else {})

    def call(self, like: Client, given: Mapping[str, Any], *, from_text: bool = False) -> Any:
        """Blocks, on a client of its own: any thread may call it, and it sees the config as it is now."""
        arguments = convert(given, self.arguments, "The request", from_text=from_text)
        with Client(like.folder, home=like.places, by=like.by) as client:
            return self.run(client, **msgspec.structs.asdict(arguments))
