"""A session's connection to one MCP server. It is made at first use, and again if it is lost."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
from mcp import Client, MCPError, types
from mcp.client.oauth import BearerAuth
from msgspec import Struct

from longrein.core import events as e
from longrein.core import leases
from longrein.core.errors import Problem
from longrein.core.servers import Server
from longrein.core.text import one_line
from longrein.session.session import Session
from longrein.verbs.mcp.boxed import ServerBox

START_TIMEOUT_S = 60
CLOSE_TIMEOUT_S = 5
# A server that offers more than this is not going to stop.
MAX_TOOLS = 20_000
MAX_PAGES = 2000


class Tool(Struct, frozen=True):
    """All of a tool's definition that a model or the gate relies on."""

    name: str
    description: str
    parameters: dict[str, Any]
    result: dict[str, Any] | None


class Connection:
    """Each method raises a Problem if the server fails."""

    def __init__(self, session: Session, name: str, server: Server) -> None:
        self.name, self.server, self._session = name, server, session
        self._box = ServerBox(session, server) if server.command else None
        self._holder: asyncio.Task[None] | None = None
        self._client: asyncio.Future[Client | Exception] | None = None
        self._hang_up = asyncio.Event()

    def lapsed(self) -> str | None:
        """Why a server outside the box may no longer be called. One in a box loses its network by itself."""
        if not self.server.url:
            return None
        authority = self._session.authority
        grants = leases.named([urlsplit(self.server.url).netloc], filter(None, [self.server.token]))
        authority.lease(grants)
        return next(filter(None, map(authority.warden.lapsed, grants)), None)

    async def tools(self) -> dict[str, Tool]:
        found: dict[str, Tool] = {}
        cursor = None
        async with self._connected("did not list its tools") as client, asyncio.timeout(START_TIMEOUT_S):
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                found |= {
                    t.name: Tool(t.name, t.description or "", t.input_schema, t.output_schema) for t in page.tools
                }
                if len(found) > MAX_TOOLS:
                    break
                if (cursor := page.next_cursor) is None:
                    # A description may quote the server's own secret.
                    safe = self._session.authority.secrets.redact(msgspec.json.encode(found))
                    return msgspec.json.decode(safe, type=dict[str, Tool])
        raise Problem(f"The MCP server `{self.name}` lists more than {MAX_TOOLS:,} tools or {MAX_PAGES:,} pages.")

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        async with self._connected("gave no result, so whether the call took effect is unknown") as client:
            try:
                return await client.call_tool(tool, arguments)
            except asyncio.CancelledError:
                # It would go on with a call that nobody waits for, and may never answer another.
                if self._box:
                    await self.close()
                raise

    @asynccontextmanager
    async def sharing_files(self, call: str, effect: e.Effect) -> AsyncIterator[list[e.Event]]:
        """Around a call. Afterwards, the list has what it changed in the workspace and what it was refused."""
        async with AsyncExitStack() as stack:
            yield await stack.enter_async_context(self._box.in_step(call, effect)) if self._box else []

    async def close(self) -> None:
        if self._holder:
            self._hang_up.set()
            await asyncio.wait([self._holder], timeout=CLOSE_TIMEOUT_S if self._client and self._client.done() else 0)
            self._holder.cancel()
            await asyncio.wait([self._holder])
        if self._box:
            await self._box.close()

    @asynccontextmanager
    async def _connected(self, otherwise: str) -> AsyncIterator[Client]:
        if why := self.lapsed():
            raise Problem(f"The MCP server `{self.name}` cannot be used, because {why}.")
        if self._box and self._box.lost:
            await self.close()
        if not (self._holder and self._client) or self._holder.done():
            self._client, self._hang_up = asyncio.get_running_loop().create_future(), asyncio.Event()
            self._holder = asyncio.create_task(self._hold(self._client))
        client = await asyncio.shield(self._client)
        if isinstance(client, Exception):
            raise self._trouble("did not start", client)
        try:
            yield client
        except Exception as error:
            if isinstance(error, MCPError) and error.code == types.INVALID_PARAMS:
                otherwise = "turned the request down"
            raise self._trouble(otherwise, error) from None

    async def _hold(self, opened: asyncio.Future[Client | Exception]) -> None:
        """The SDK's client must be left by the task that entered it, so it has one to itself."""
        try:
            async with asyncio.timeout(START_TIMEOUT_S) as starting, await self._new_client() as client:
                starting.reschedule(None)
                opened.set_result(client)
                await self._hang_up.wait()
        except Exception as error:
            if not opened.done():
                opened.set_result(error)

    async def _new_client(self) -> Client:
        if self._box:
            return Client(self._box.transport(), cache=None)
        assert self.server.url
        token = self.server.token and await self._session.authority.secrets.value(self.server.token)
        return Client(self.server.url, auth=BearerAuth(token) if token else None, cache=None)

    def _trouble(self, what: str, error: BaseException) -> Problem:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        said = self._box.last_words if self._box and self._box.lost else ""
        why = one_line(str(error), 500) or type(error).__name__
        words = f"The MCP server `{self.name}` {what}: {why.rstrip('.')}. {said}".strip()
        return Problem(self._session.authority.secrets.redact.text(words))
