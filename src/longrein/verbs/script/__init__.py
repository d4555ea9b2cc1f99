"""`script`: model-written Python that calls verbs. Only what it prints enters the prompt.

A script has no saved state. After a crash or an approval it runs again from its first line, and the gate answers each
call that it has already made from the ledger. Its files go back to how it found them, and follow its checkpoints.
"""

import asyncio
import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.redaction import MARKER
from longrein.core.text import counted
from longrein.environment.box.commands import MAX_STORED_BYTES
from longrein.environment.box.lines import Lines
from longrein.session import budget
from longrein.session.gate import NO_OUTPUT
from longrein.session.progress import Answers, Calls
from longrein.session.verb import Result, Use, verb

# The script's own running time. Each of its calls has a limit of its own.
TIMEOUT_S = 300
MAX_CALLS = 10_000
NOT_FROM_A_SCRIPT = ("script", "finish", "call")
DIVERGED = "The script diverged when it was replayed, and failed: {}. Nothing undoes the {} that it had made."


class Wanted(Struct):
    verb: str
    arguments: dict[str, Any]


@verb("workspace", timeout_s=None, makes_calls=True)
async def script(use: Use, code: Annotated[str, Meta(min_length=1)]) -> Result | e.Step:
    """Run Python (standard library) in the working folder, to make many calls or sift large results in one step. You
    see only what it prints. Your verbs, except `finish`, are functions with keyword arguments: `read(path="a.py")`,
    `server.some_tool(x=1)` or `call("server.some-tool", {"x": 1})`. Each returns its whole result as text, or raises
    `CallFailed`. After an approval the script is run again, and must make the same calls in the same order: do not
    let them depend on the time, chance or threads."""
    verbs = await use.session.gate.verbs()
    offered = {name: held.schema.parameters for name, held in verbs.items() if name not in NOT_FROM_A_SCRIPT}
    parameters = {name: [*schema.get("properties", ())] for name, schema in offered.items()}
    while True:
        with suppress(_BoxReplaced):
            return await _Run(use, code).to_its_end(parameters)


class _BoxReplaced(Exception):
    """A call has merged other tasks' work, which takes a new box. The script is replayed in that."""


class _Trees:
    """The task's tree as it was before each call of a script, and before what the script wrote ahead of that call."""

    def __init__(self) -> None:
        # None is the task's base.
        self.before: dict[str, str | None] = {}
        self._tree: str | None = None

    def apply(self, entry: e.Entry) -> None:
        event = entry.event
        if isinstance(event, e.Checkpoint | e.CallStarted | e.CallEnded) and event.call and "." in event.call:
            self.before.setdefault(event.call, self._tree)
        if isinstance(event, e.Checkpoint):
            self._tree = event.tree


class _Run:
    def __init__(self, use: Use, code: str) -> None:
        self._use, self._session, self._code = use, use.session, code
        self._printed, self._dropped, self._made = bytearray(), 0, 0
        calls, asked = self._session.view(Calls), self._session.view(Answers).asked
        # An id is `PARENT.NUMBER.DIGEST`, so neither a result nor an approval can pass to a call that differs.
        ours = re.compile(rf"{re.escape(use.call)}\.(\d+)\.[0-9a-f]+").match
        self._recorded = {int(id[1]): id[0] for id in map(ours, (*calls.starts, *calls.ended, *asked)) if id}
        before, base = self._session.view(_Trees).before, self._session.contract.base
        # The trees that a replay has still to pass through, by the number of calls that it has made.
        self._ahead = {int(id[1]) - 1: before[id[0]] or base for id in map(ours, before) if id}
        if self._ahead:
            self._ahead[max(self._ahead) + 1] = self._session.task.tree

    async def to_its_end(self, offered: dict[str, list[str]]) -> Result | e.Step:
        box = await (await self._session.box()).ready()
        argv = [box.python, "-u", "-s", "-c", (Path(__file__).parent / "guest.py").read_text()]
        # A fixed seed keeps the order of a set the same in a replay.
        guest = Lines(box, argv, env={"PYTHONHASHSEED": "0"}, on_errors=self._print)
        try:
            await self._catch_up(0)
            await guest.send(msgspec.json.encode({"code": self._code, "verbs": offered}))
            if step := await self._serve(guest):
                return step
            remark = f"[exit code {guest.exit_code}]" if guest.exit_code != 0 else ""
        except Problem as problem:
            remark = str(problem)
        except TimeoutError:
            remark = f"[stopped after {TIMEOUT_S} s]"
        finally:
            await guest.close()
            await self._catch_up(max(self._ahead, default=0))  # If it ended before it got there.
        return Result(bytes(self._printed), "error" if remark else "ok", remark, guest.exit_code, self._dropped)

    async def _serve(self, guest: Lines) -> e.Step | None:
        session, box = self._session, await self._session.box()
        clock, left_s = asyncio.get_running_loop().time, float(TIMEOUT_S)
        while True:
            began = clock()
            line = await asyncio.wait_for(guest.receive(), left_s)
            left_s -= clock() - began
            if line is None:
                break
            call = self._next_call(line)
            await self._catch_up(self._made)
            if not self._ahead and call.id not in session.view(Calls).ended:
                await self._keep_own_writes(call)
            if call.verb in NOT_FROM_A_SCRIPT:
                ended: e.CallEnded | e.Step = self._refuse(call)
            else:
                ended = budget.exhausted(session) or await session.gate.call(call, whole=True)
            if not isinstance(ended, e.CallEnded):
                return ended
            if await session.box() is not box:
                raise _BoxReplaced
            await guest.send(msgspec.json.encode({"status": ended.status, "text": self._whole(ended)}))
        if self._made < len(self._recorded):
            raise self._diverged(f"it ended after {counted(self._made, 'call')}")
        return None

    async def _keep_own_writes(self, call: e.Call) -> None:
        """The call may run in another box, which starts from the checkpoint; or it may park the task."""
        if events := await self._session.checkpoint(call.id):
            self._session.record(*events)
            if undone := Result("").after(events).remark:
                self._print(f"{undone}\n".encode())

    async def _catch_up(self, number: int) -> None:
        if tree := self._ahead.pop(number, None):
            await (await self._session.box()).move_to(tree, self._session.contract.scope)

    def _next_call(self, line: bytes) -> e.Call:
        self._made += 1
        if self._made > MAX_CALLS:
            raise Problem(f"[stopped after {MAX_CALLS:,} calls]")
        try:
            wanted = msgspec.json.decode(line, type=Wanted)
        except (msgspec.DecodeError, RecursionError) as error:
            raise Problem(f"The script was stopped, because it sent something that is not a call: {error}.") from None
        digest = hashlib.sha256(msgspec.json.encode(wanted, order="sorted")).hexdigest()[:24]
        id = f"{self._use.call}.{self._made}.{digest}"
        if self._recorded.get(self._made, id) != id:
            raise self._diverged(f"its call number {self._made} is not the one that it made before")
        return e.Call(id, wanted.verb, msgspec.json.encode(self._redacted(wanted.arguments)).decode())

    def _redacted(self, value: Any) -> Any:
        """A script can read files by itself, and its arguments are recorded. What the model wrote is left as it is."""
        if isinstance(value, dict):
            return {key: self._redacted(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._redacted, value))
        if not isinstance(value, str):
            return value
        redact = self._session.authority.secrets.redact
        own = {marker: text for marker, text in redact.originals(value.encode()).items() if text in self._code}
        return MARKER.sub(lambda found: own.get(found[0], found[0]), redact.text(value))

    def _refuse(self, call: e.Call) -> e.CallEnded:
        earlier = self._session.view(Calls).ended.get(call.id)
        return earlier or self._session.gate.end(call, Result(f"A script cannot call `{call.verb}`.", "invalid"))

    def _whole(self, ended: e.CallEnded) -> str:
        if ended.output:
            return self._session.store.blob(ended.output.sha256).decode(errors="replace")
        return "" if ended.text == NO_OUTPUT else ended.text

    def _diverged(self, how: str) -> Problem:
        ended = self._session.view(Calls).ended
        return Problem(DIVERGED.format(how, counted(sum(id in ended for id in self._recorded.values()), "call")))

    def _print(self, data: bytes) -> None:
        kept = data[: MAX_STORED_BYTES - len(self._printed)]
        self._printed += kept
        self._dropped += len(data) - len(kept)
