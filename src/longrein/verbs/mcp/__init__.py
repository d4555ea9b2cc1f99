"""The tools of MCP servers, as the verbs `SERVER.TOOL`."""

import asyncio

from longrein.core import servers
from longrein.session.session import Session
from longrein.session.verb import Verb
lazy from longrein.verbs.mcp import tools
lazy from longrein.verbs.mcp.connection import Connection


async def provide(session: Session) -> list[Verb]:
    if not (wanted := servers.named(session.contract.role.verbs, session.contract.servers)):
        return []
    # The SDK takes about half a second to import, and other sessions must not stand still for it.
    await asyncio.to_thread(__import__, "mcp")
    # The contract fixes a server's grants. What is kept out of a contract comes from the config, if that still agrees.
    configured = session.services.config.mcp.items()
    wanted |= {name: server for name, server in configured if wanted.get(name) == server.recordable}
    connections = [Connection(session, name, server) for name, server in wanted.items()]
    for connection in connections:
        session.resources.push_async_callback(connection.close)
    listed = await asyncio.gather(*(tools.verbs(session, connection) for connection in connections))
    return [verb for verbs in listed for verb in verbs]
