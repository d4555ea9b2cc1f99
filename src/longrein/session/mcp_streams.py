"""Carries the MCP SDK's messages as lines of JSON, for a client or a server whose other end is in a box."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage


@asynccontextmanager
async def over_lines(
    receive: Callable[[], Awaitable[bytes | None]], send: Callable[[bytes], Awaitable[None]]
) -> AsyncIterator[tuple[Any, Any]]:
    """The incoming and the outgoing stream. `receive` gives None at the end."""
    heard, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, to_say = anyio.create_memory_object_stream[SessionMessage]()

    async def listen() -> None:
        with heard, suppress(anyio.BrokenResourceError):
            while (line := await receive()) is not None:
                with suppress(ValueError):  # Many servers print a banner among their messages.
                    await heard.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))

    async def speak() -> None:
        async for said in to_say:
            await send(said.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    async with anyio.create_task_group() as pumps, incoming, outgoing, to_say:
        pumps.start_soon(listen)
        pumps.start_soon(speak)
        yield incoming, outgoing
        pumps.cancel_scope.cancel()
