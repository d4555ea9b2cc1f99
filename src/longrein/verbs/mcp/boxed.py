"""The box of a stdio server. It has the server's grants, not the role's, and its own copy of the workspace."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from typing import Any

from longrein.core import events as e
from longrein.core.servers import Server
from longrein.environment.box.lines import Lines
from longrein.environment.opening import OpenBox
from longrein.session.mcp_streams import over_lines
from longrein.session.session import MAX_REFUSALS_PER_CALL, Session
from longrein.settings import scripts
from longrein.trees.objects import printable

ONLY_READS = "the tool is set up as one that only reads"


class ServerBox:
    def __init__(self, session: Session, server: Server) -> None:
        self._session, self._server = session, server
        self._box: OpenBox | None = None
        self._process: Lines | None = None
        self._one_call = asyncio.Lock()

    @property
    def lost(self) -> bool:
        return bool(self._process and self._process.ended)

    @property
    def last_words(self) -> str:
        return self._process.last_words if self._process else ""

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[tuple[Any, Any]]:
        """Starts the server, and gives the two streams that the SDK's client speaks on."""
        session, server = self._session, self._server
        await self.close()
        mounts = (*server.mounts, *scripts.named_in(server.command, session.contract.snapshot.root))
        self._box = await session.authority.side_box(
            server.hosts, server.secrets, tree=session.task.tree, mounts=mounts, blind=not server.sees_workspace
        )
        self._process = process = Lines(await self._box.ready(), server.command, env=server.env)
        async with over_lines(process.receive, process.send) as streams:
            yield streams

    @asynccontextmanager
    async def in_step(self, call: str, effect: e.Effect) -> AsyncIterator[list[e.Event]]:
        """Brings the server's files up to the task's before a call, and the task's up to the server's after it."""
        session = self._session
        events: list[e.Event] = []
        async with self._one_call if self._server.sees_workspace else nullcontext():
            # There is no box if the call before this one timed out. The next is opened on the latest files.
            if not (self._server.sees_workspace and (box := self._box)):
                yield events
                return
            # Whatever the server changed between calls, or in one that failed, is dropped.
            await box.move_to(session.task.tree, session.contract.scope)
            yield events
            capture = await box.capture()
            await box.undo(capture)
            refused = capture.refused + [(change, ONLY_READS) for change in capture.changed if effect == "read"]
            events += [e.Refused(f"write {printable(c.path)}", why, call) for c, why in refused[:MAX_REFUSALS_PER_CALL]]
            if capture.changed and effect != "read":
                await (await session.box()).put(capture.changed)
                # After a `workspace` call, the gate takes the checkpoint itself.
                events += await session.checkpoint(call) if effect == "external" else []

    async def close(self) -> None:
        box, self._box, self._process = self._box, None, None
        if box:
            await box.close()
