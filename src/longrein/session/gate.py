"""The one path from a proposed call to an effect: validate, authorise, record the intent, run, record the result."""

import asyncio
import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import msgspec

from longrein.core import events as e
from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.ports import VerbSchema
from longrein.core.text import head_and_tail, one_line
from longrein.session import hurdles
from longrein.session.catalogue import Catalogue
from longrein.session.progress import Calls
from longrein.session.verb import MAX_SHOWN, Result, Use, Verb, refusal
lazy from longrein.session.session import Session

NO_OUTPUT = "(no output)"
RECEIVED = "Received. Longrein now verifies it."


class Gate:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._catalogue: Catalogue | None = None
        self._one_writer = asyncio.Lock()

    async def catalogue(self) -> Catalogue:
        if self._catalogue is None:
            self._catalogue = Catalogue(await self._session.services.verbs(self._session))
        return self._catalogue

    async def verbs(self) -> Mapping[str, Verb]:
        return (await self.catalogue()).verbs

    async def shown(self) -> list[VerbSchema]:
        """The verbs that a conversation starts with."""
        return (await self.catalogue()).shown()

    async def call_all(self, calls: Sequence[e.Call]) -> e.Step | None:
        """Runs the calls of one reply: neighbouring reads together, the rest in order, and `finish` last."""
        catalogue = await self.catalogue()
        verbs, calls = catalogue.verbs, [catalogue.resolve(call) for call in calls]

        def is_read(call: e.Call) -> bool:
            verb = verbs.get(call.verb)
            return bool(verb and verb.name not in ("finish", "ask") and verb.effect == "read" and not verb.effect_of)

        for together, group in itertools.groupby(sorted(calls, key=lambda call: call.verb == "finish"), is_read):
            for batch in [list(group)] if together else [[call] for call in group]:
                endings = await asyncio.gather(*map(self.call, batch)) if batch[1:] else [await self.call(batch[0])]
                for ending in endings:
                    if not isinstance(ending, e.CallEnded):
                        return ending
        return None

    async def call(self, call: e.Call, *, whole: bool = False) -> e.CallEnded | e.Step:
        """A call that already has a result in the ledger gets that result, and is not run."""
        if ended := self._session.view(Calls).ended.get(call.id):
            return ended
        catalogue = await self.catalogue()
        verbs, call = catalogue.verbs, catalogue.resolve(call)
        if not (verb := verbs.get(call.verb)):
            why = f"this role has no such verb (it has {one_line(', '.join(verbs), 400)}){nearest(call.verb, verbs)}"
            return self.end(call, refusal(call.id, f"call {one_line(call.verb, 80)}", why.removesuffix(".")))
        try:
            given = msgspec.json.decode(call.arguments.strip() or "{}", type=dict)
            arguments = verb.parse(given)
        except (msgspec.DecodeError, RecursionError) as error:
            return self.end(call, Result(f"The arguments must be one JSON object: {error}.", "invalid"))
        except Problem as problem:
            return self.end(call, Result(str(problem), "invalid"))
        use = Use(self._session, call.id, whole)
        verb = dataclasses.replace(verb, effect=verb.effect_of(arguments)) if verb.effect_of else verb
        self._session.authority.refresh()
        outcome = await hurdles.first(use, verb, given, arguments)
        async with self._one_writer if verb.effect == "workspace" and not verb.makes_calls else nullcontext():
            outcome = outcome or await self._run(use, verb, given, arguments)
            if isinstance(outcome, e.Proposed):
                self.end(call, Result(RECEIVED, events=(outcome,)))
            return self.end(call, outcome) if isinstance(outcome, Result) else outcome

    def end(self, call: e.Call, result: Result) -> e.CallEnded:
        """Records a call's one result."""
        redact = self._session.authority.secrets.redact
        data = redact(result.data)
        text = data.decode(errors="replace")
        blob = self._session.put(data) if len(text) > MAX_SHOWN or text.encode() != data else None
        text = "\n".join(
            filter(None, (head_and_tail(text, MAX_SHOWN, blob).removesuffix("\n"), redact.text(result.remark)))
        )
        images = tuple(map(self._session.put, result.images))
        ended = e.CallEnded(
            call.id, call.verb, result.status, text or NO_OUTPUT, blob, result.exit_code, result.dropped, images
        )
        self._session.record(ended, *result.events)
        return ended

    async def _run(self, use: Use, verb: Verb, given: dict[str, Any], arguments: dict[str, Any]) -> Result | e.Step:
        session = self._session
        if verb.effect == "workspace":
            await session.box()
        paths = ((access, name) for access, name in (("read", verb.reads), ("write", verb.writes)) if name)
        scope = tuple(f"{access} {use.path(arguments[name])}" for access, name in paths)
        with session.interruptions(allowed=False) if verb.effect == "external" else nullcontext():
            # A verb that waits for children is called again at every wake, and it is still the one call.
            if verb.effect != "read" or use.call not in session.view(Calls).starts:
                session.record(e.CallStarted(use.call, verb.name, verb.version, verb.effect, given, scope))
            if verb.effect != "read":
                await session.durable()
            try:
                async with asyncio.timeout(verb.timeout_s):
                    result = await verb.run(use, **await session.authority.secrets.restored(use, verb, arguments))
            except TimeoutError as error:
                unknown = " Whether it took effect is unknown." if verb.effect == "external" else ""
                result = Result(f"{verb.name} did not end in time.{unknown} {error}".strip(), "error")
            except (Problem, OSError) as error:
                result = Result(getattr(error, "strerror", None) or str(error), "error")
        if verb.effect == "workspace" and isinstance(result, Result):
            result = result.after(await session.checkpoint(use.call))
            written = verb.writes and result.status == "ok" and use.in_project(arguments[verb.writes])
            if written and not session.objects.find(session.task.tree, written) and not result.events:
                result = result._replace(remark="The project ignores this path, so the file will not be delivered.")
        return result
