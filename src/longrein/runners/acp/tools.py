"""Offers the agent, over MCP, the role's verbs that it has no tool of its own for. Each call passes the gate."""

import asyncio
from typing import Any

import msgspec
from mcp import types
from mcp.server.lowlevel import Server

from longrein.core import events as e
from longrein.core import images
from longrein.core.ports import Stream
from longrein.environment.box.lines import MAX_UNREAD_BYTES
from longrein.runners.acp.dialogue import Dialogue, late
from longrein.runners.acp.watch import Watch
from longrein.session.gate import RECEIVED
from longrein.session.mcp_streams import over_lines
from longrein.session.session import Session

SERVER = "longrein"
ITS_OWN = ("read", "list", "search", "edit", "write", "shell")
# Every agent can start a stdio server. This one only passes bytes to and from a port that leads out of the box.
BRIDGE = """
import os, socket, sys, threading
line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def up():
    while data := os.read(0, 65536):
        line.sendall(data)
    os._exit(0)
threading.Thread(target=up, daemon=True).start()
while data := line.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""
NOT_NOW = "This call was not made, because there is news for you first."
PARKED = "Longrein is pausing you. You will be told how this call ended; do not make it again."


class Tools:
    def __init__(self, session: Session, watch: Watch) -> None:
        self._session, self._watch = session, watch

    async def serve(self, stream: Stream) -> None:
        unread = bytearray()

        async def receive() -> bytes | None:
            while (end := unread.find(b"\n")) < 0:
                if len(unread) > MAX_UNREAD_BYTES or not (data := await stream.read()):
                    return None
                unread.extend(data)
            line = bytes(unread[:end])
            del unread[: end + 1]
            return line

        server = Server(SERVER, on_list_tools=self._list, on_call_tool=self._call)
        async with over_lines(receive, lambda line: stream.write(line + b"\n")) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, _: Any, __: Any) -> types.ListToolsResult:
        shown = [verb for verb in await self._session.gate.shown() if verb.name not in ITS_OWN]
        tools = [
            types.Tool(name=verb.name, description=verb.description, input_schema=verb.parameters) for verb in shown
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, _: Any, asked: types.CallToolRequestParams) -> types.CallToolResult:
        result = types.CallToolResult(content=[types.TextContent(text=NOT_NOW)], is_error=True)
        await self._watch.see_through(self._relay(asked, result, asyncio.current_task()))
        return result

    async def _relay(
        self, asked: types.CallToolRequestParams, result: types.CallToolResult, caller: asyncio.Task[Any] | None
    ) -> None:
        session, watch = self._session, self._watch
        await watch.settle()
        async with watch.workspace:
            if watch.interrupt.is_set():
                return
            arguments = msgspec.json.encode(asked.arguments or {}).decode()
            call = e.Call(f"a{session.view(Dialogue).calls + 1}", asked.name, arguments)
            session.record(e.Relayed(call))
            ended = await session.gate.call(call)
            if not isinstance(ended, e.CallEnded):
                watch.stop(ended)
            elif caller and caller.done():  # It lost patience, and might otherwise make the call again.
                session.record(e.Told("late", late(ended)))
        if isinstance(ended, e.CallEnded):
            shown = (session.store.blob(blob.sha256) for blob in ended.images)
            pictures = [types.ImageContent(data=images.encoded(d), mime_type=images.media_type(d) or "") for d in shown]
            result.content, result.is_error = [types.TextContent(text=ended.text), *pictures], ended.status != "ok"
        else:
            text = RECEIVED if isinstance(ended, e.Proposed) else PARKED
            result.content, result.is_error = [types.TextContent(text=text)], False
