"""Makes verbs of a server's tools, as they were defined when the task first met them."""

from functools import partial
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.errors import Fault, Problem
from longrein.core.ports import VerbSchema
from longrein.core.schemas import violations
from longrein.session.session import Session
from longrein.session.verb import Result, Use, Verb, refusal
from longrein.verbs.mcp import content
from longrein.verbs.mcp.connection import Connection, Tool

# Providers take none of these at the top of a schema. The arguments are still held to them.
NOT_SHOWN = ("$schema", "anyOf", "oneOf", "allOf", "not", "enum")


class Pinned:
    def __init__(self) -> None:
        self.tools: dict[str, e.Blob] = {}

    def apply(self, entry: e.Entry) -> None:
        if isinstance(entry.event, e.ToolsListed):
            self.tools[entry.event.server] = entry.event.tools


async def verbs(session: Session, connection: Connection) -> list[Verb]:
    """A session that resumes a task starts no server until it calls one."""
    pinned = session.view(Pinned).tools
    if connection.name not in pinned:
        try:
            listed = list((await connection.tools()).values())
        except Problem as problem:
            raise Fault(str(problem), "tool") from None
        session.record(e.ToolsListed(connection.name, session.put(msgspec.json.encode(listed))))
    tools = msgspec.json.decode(session.store.blob(pinned[connection.name].sha256), type=list[Tool])
    return [_verb(connection, tool) for tool in tools]


def _verb(connection: Connection, tool: Tool) -> Verb:
    name, server = f"{connection.name}.{tool.name}", connection.server
    shown = {key: value for key, value in tool.parameters.items() if key not in NOT_SHOWN and value is not None}
    rest = {key: tool.parameters[key] for key in NOT_SHOWN[1:] if key in tool.parameters}
    about = (
        f"{tool.description} The arguments must also fit: {msgspec.json.encode(rest).decode()}"
        if rest
        else tool.description
    )

    def parse(given: dict[str, Any]) -> dict[str, Any]:
        try:
            found = violations(tool.parameters, given, "arguments")
        except ValueError as error:
            raise Problem(f"{name} cannot be called, because its server gave a bad schema: {error}") from None
        if found:
            raise Problem(f"The arguments of {name} do not fit: {found}.")
        return {"arguments": given}

    return Verb(
        VerbSchema(name, about, {"type": "object", "properties": {}} | shown),
        parse,
        partial(_call, connection, tool),
        server.effect_of(tool.name),
        timeout_s=server.timeout_s,
        returns=tool.result,
    )


async def _call(connection: Connection, tool: Tool, use: Use, arguments: dict[str, Any]) -> Result:
    why = connection.lapsed()
    # A server need not announce a change, so it is asked each time.
    if not why and (await connection.tools()).get(tool.name) != tool:
        why = "its server has changed or removed its definition since this task began"
    if why:
        return refusal(use.call, f"call {connection.name}.{tool.name}", why)
    effect = connection.server.effect_of(tool.name)
    async with connection.sharing_files(use.call, effect) as changes:
        result = content.result(await connection.call(tool.name, arguments))
    return result.after(changes)
