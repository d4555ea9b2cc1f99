"""The agent's process in the box, and our side of the Agent Client Protocol."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import acp
import msgspec
from acp import schema
from acp.client.connection import ClientSideConnection

from longrein.core import events as e
from longrein.core.errors import Fault
from longrein.core.text import head_and_tail, one_line
from longrein.environment.box.lines import Lines
from longrein.environment.opening import OpenBox
from longrein.runners.acp import permissions, tools
from longrein.runners.acp.dialogue import Dialogue
from longrein.runners.acp.gateway import PLACEHOLDER, Gateway
from longrein.runners.acp.home import Home
from longrein.runners.acp.watch import Watch
from longrein.session import model as models
from longrein.session.session import Session
from longrein.settings import agents

START_TIMEOUT_S = 120
# For an agent to end a cancelled turn, and then to write down its conversation and exit.
CANCEL_TIMEOUT_S, EXIT_TIMEOUT_S = 15, 2
MAX_REPORTED = 4000


class AgentProcess:
    def __init__(self, session: Session, watch: Watch, box: OpenBox) -> None:
        self._session, self._watch, self._box = session, watch, box
        self._model = None if session.contract.role.login else models.current(session)
        self._agent = agents.of_role(session.services.config, session.contract.role, self._model)
        self._home = Home(session, box, self._agent)
        # Whether it has loaded its earlier conversation.
        self.remembers = False
        self._conversation, self._in_turn = "", False
        self._tools: dict[str, schema.ToolCallUpdate] = {}

    @classmethod
    @asynccontextmanager
    async def started(cls, session: Session, watch: Watch) -> AsyncIterator[AgentProcess]:
        await session.gate.verbs()  # A role that names a verb which does not exist fails before anything starts.
        self = cls(session, watch, await session.box())
        try:
            async with AsyncExitStack() as stack:
                port = await self._spawn(stack)
                async with asyncio.timeout(START_TIMEOUT_S):
                    await self._converse(port)
                yield self
                await self._lines.close(EXIT_TIMEOUT_S)
                await self._save()
        except (acp.RequestError, ConnectionError, TimeoutError) as error:
            if watch.rejected:
                raise Fault(f"The provider rejected the agent's request: {watch.rejected}", "model") from None
            why = f"{error} {getattr(error, 'data', None) or ''}".strip() or "it did not answer in time"
            said = f" It said: {self._lines.last_words[-600:]}" if self._lines.last_words else ""
            raise Fault(f"The agent `{self._agent.command[0]}` failed: {one_line(why, 600)}.{said}", "tool") from None

    async def turn(self, text: str) -> None:
        """Returns when the agent has ended its turn, by itself or because the watch interrupted it."""
        watch, self._in_turn = self._watch, True
        watch.interrupt.clear()
        turn = asyncio.ensure_future(
            self._connection.prompt(self._conversation, [schema.TextContentBlock(type="text", text=text)])
        )
        interrupted = asyncio.ensure_future(watch.interrupt.wait())
        try:
            either: list[asyncio.Future[Any]] = [turn, interrupted]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not turn.done():
                with suppress(ConnectionError):
                    await self._connection.cancel(self._conversation)
                await asyncio.wait([turn], timeout=CANCEL_TIMEOUT_S)
            if watch.failure:
                raise watch.failure
            if not turn.done() and not watch.step:
                watch.stop(e.Waiting("The agent is being restarted.", self._session.store.db.now()))
            elif not watch.interrupt.is_set():
                turn.result()
                await watch.settle()
        finally:
            for job in (turn, interrupted):
                job.cancel()
            await asyncio.gather(turn, interrupted, return_exceptions=True)

    async def _spawn(self, stack: AsyncExitStack) -> int:
        """Starts it, and returns the port at which it finds our tools."""
        box, agent = await self._box.ready(), self._agent
        facts = {"home": self._home.path, "key": PLACEHOLDER}
        stack.push_async_callback(self._watch.close)
        if self._model:
            port = await box.listen(0, Gateway(self._session, self._watch, self._model, self._pause).serve)
            facts |= {"model": self._model.id, "gateway": f"http://127.0.0.1:{port}"}

        def filled(text: str) -> str:
            return re.sub(r"\{(\w+)\}", lambda found: facts.get(found[1], found[0]), text)

        await self._home.furnish({name: filled(text) for name, text in agent.files.items()})
        env = {name: filled(value) for name, value in agent.env.items()}
        self._lines = Lines(box, [filled(word) for word in agent.command], env=env)
        stack.push_async_callback(self._lines.close)
        self._connection = ClientSideConnection(self, _Messages(self._lines))  # type: ignore[arg-type]
        stack.push_async_callback(self._connection.close)
        return await box.listen(0, tools.Tools(self._session, self._watch).serve)

    async def _converse(self, port: int) -> None:
        """Loads its earlier conversation if it can, and else starts one."""
        connection, folder, saved = self._connection, self._box.spec.folder, self._session.view(Dialogue).saved
        arguments = ["-I", "-S", "-c", tools.BRIDGE, str(port)]
        servers: Any = [schema.McpServerStdio(name=tools.SERVER, command=self._box.box.python, args=arguments, env=[])]
        able = (await connection.initialize(acp.PROTOCOL_VERSION)).agent_capabilities
        if saved and able and able.load_session:
            with suppress(acp.RequestError):
                await connection.load_session(folder, saved.conversation, mcp_servers=servers)
                self._conversation, self.remembers = saved.conversation, True
        if not self.remembers:
            self._conversation = (await connection.new_session(folder, mcp_servers=servers)).session_id
        if self._agent.mode:
            await connection.set_session_mode(self._conversation, self._agent.mode)

    async def _pause(self) -> bool:
        """Between its steps: the files are checkpointed first, so that a saved conversation is never ahead of them."""
        may_go_on = await self._watch.settle()
        await self._save()
        return may_go_on and not self._watch.interrupt.is_set()

    async def _save(self) -> None:
        async with self._watch.workspace:  # Which also lets a call through the gate come to its end.
            if self._conversation and self._agent.keeps:
                await self._home.save(self._conversation)

    # What the agent sends.

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        """Before the first turn, these only replay a loaded conversation."""
        if self._in_turn and isinstance(update, schema.ToolCallStart | schema.ToolCallProgress):
            tool = self._known(update)
            if update.status in ("completed", "failed"):
                await self._watch.see_through(self._report(tool))

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        verdict = None if self._watch.interrupt.is_set() else permissions.decide(self._session, self._known(tool_call))
        if isinstance(verdict, e.Asked):
            self._watch.stop(verdict)
        # Never `allow_always`, after which it would stop asking.
        kind = "allow_once" if verdict is True else "reject_once" if verdict is False else None
        if chosen := next((option.option_id for option in options if option.kind == kind), None):
            return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(outcome="selected", option_id=chosen))
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _known(self, update: Any) -> schema.ToolCallUpdate:
        """All that it has said of one call, whose updates hold only what changed."""
        before = self._tools.get(update.tool_call_id) or schema.ToolCallUpdate(tool_call_id=update.tool_call_id)
        given = {key: value for key in schema.ToolCallUpdate.model_fields if (value := getattr(update, key, None))}
        self._tools[update.tool_call_id] = before.model_copy(update=given)
        return self._tools[update.tool_call_id]

    async def _report(self, tool: schema.ToolCallUpdate) -> None:
        self._tools.pop(tool.tool_call_id, None)
        redact = self._session.authority.secrets.redact
        details = redact(msgspec.json.encode({"input": tool.raw_input, "output": tool.raw_output}))
        blob = self._session.put(details) if len(details) > MAX_REPORTED else None
        text = head_and_tail(details.decode(), MAX_REPORTED, blob)
        self._session.record(e.Reported(one_line(redact.text(tool.title or ""), 200), tool.status == "failed", text))
        # With a gateway, its next request does this.
        if not self._model:
            await self._pause()


class _Messages:
    """The transport that the SDK speaks on."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines

    async def send(self, message: dict[str, Any]) -> None:
        await self._lines.send(msgspec.json.encode(message))

    async def receive(self) -> dict[str, Any] | None:
        while (line := await self._lines.receive()) is not None:
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(line, type=dict[str, Any])
        return None

    async def close(self) -> None:
        pass
