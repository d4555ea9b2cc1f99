"""Takes a list of steps through the gate, one call each, and each change that a step sends as one more."""

from contextlib import suppress
from http import HTTPStatus
from typing import Any, get_args

import msgspec
from playwright.async_api import Error

from longrein.core import events as e
from longrein.core import steps as s
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.core.ports import VerbSchema
from longrein.core.text import one_line
from longrein.environment.browser import acting, changes
from longrein.session.browsing import held
from longrein.session.browsing.sends import SEND, Sends
from longrein.session.catalogue import Catalogue
from longrein.session.gate import Gate
from longrein.session.progress import Calls
from longrein.session.session import Session
from longrein.session.verb import Result, Use, Verb, json_schema, refusal, verb

NEW_WINDOW = "The browser's window was lost. The next steps start in a new one: blank, and logged out."
NO_SCREEN = "There is no window to hand over: the browser runs without a screen here. Finish as `denied`, and say so."


async def perform(use: Use, steps: list[s.Step]) -> Result | e.Step:
    session = use.session
    if next(iter(session.view(Sends).unfinished)) != use.call:
        return Result("Not run: put all the steps of one reply in a single call.", "invalid")
    live = held.live(session)
    if f"{use.call}.1" in session.view(Calls).starts and not (live and use.call in live.calls):
        return _lost(session, use.call)
    replaced = not live and any(ended.verb.startswith("browser.") for ended in session.view(Calls).ended.values())
    desk = await held.window_of(session)
    desk.calls.add(use.call)
    await desk.withdraw()
    gate = StepGate(session, desk)
    lines = ["This is a new window: an earlier login is gone."] if replaced else []
    for number, step in enumerate(steps, 1):
        ended = await gate.call(_call(f"{use.call}.{number}", step.verb, step.arguments))
        if not isinstance(ended, e.CallEnded):
            return ended
        lines.append(f"{number}. {step.verb.removeprefix('browser.')}: {ended.text}")
        if ended.status != "ok":
            return Result("\n".join([*lines, "No later step was run.", await _outline(desk)]), ended.status)
    return Result("\n".join([*lines, await _outline(desk)]))


def _lost(session: Session, call: str) -> Result:
    """Gives a result to each call that the old window left without one. None of them is run again."""
    sends, ended = session.view(Sends), session.view(Calls).ended
    for id, name in reversed(list(sends.unfinished.items())):
        if id.startswith(f"{call}."):
            session.gate.end(e.Call(id, name, ""), Result("The window was lost before it ended.", "interrupted"))
    lines = [NEW_WINDOW]
    for send in sends.within(call):
        what = f"{send.arguments['method']} {send.arguments['url']}"
        known = "was sent" if ended[send.call].status == "ok" else "may have been sent"
        lines.append(f"{what} {known}. Do not repeat it: look for its result.")
    return Result("\n".join(lines if lines[1:] else [*lines, "These steps sent no change."]), "interrupted")


async def _outline(desk: held.Held) -> str:
    try:
        return f"\n{await desk.window.outline()}"
    except Error as error:
        return f"\nThe page cannot be read: {_words(desk, error)}"


def _words(desk: held.Held, error: Exception) -> str:
    return one_line(desk.window.typed.hide(str(error)), 600)


def _call(id: str, verb: str, arguments: dict[str, Any]) -> e.Call:
    return e.Call(id, verb, msgspec.json.encode(arguments).decode())


class StepGate(Gate):
    """The gate, for the verbs that a role holds by holding `steps`."""

    def __init__(self, session: Session, desk: held.Held) -> None:
        super().__init__(session)
        self._desk, self._window = desk, desk.window
        self._proposed: dict[str, changes.Held] = {}
        verbs = (*map(self._step_verb, get_args(s.Step)), self._send_verb())
        self._steps = Catalogue({one.name: one for one in verbs})

    async def catalogue(self) -> Catalogue:
        return self._steps

    def _step_verb(self, kind: type[s.Step]) -> Verb:
        schema = VerbSchema(f"browser.{kind.__struct_config__.tag}", kind.__doc__ or "", json_schema(kind))
        # A step cannot change anything by itself: whatever it would send is held, for `browser.send`.
        return Verb(
            schema, lambda given: {"step": convert(given, kind, "A step")}, self._run_step, "read", timeout_s=None
        )

    def _send_verb(self) -> Verb:
        @verb("external", name=SEND)
        async def send(use: Use, method: str, url: str, fields: dict[str, str]) -> Result:
            """Lets one held request go."""
            try:
                status = await self._window.changes.send(self._proposed[use.call], self._window.page)
            except Error:
                status = None
            if status is None:
                return Result(f"{method} {url} got no answer. Whether it took effect is unknown.", "error")
            if status >= HTTPStatus.BAD_REQUEST:
                return Result(f"The site turned {method} {url} down with {status}.", "error", exit_code=status)
            return Result(f"Sent {method} {url}, and the site answered {status}.")

        return send

    async def _run_step(self, use: Use, step: s.Step) -> Result | e.Step:
        """It is called again after each wait for a person, and goes on from where it was."""
        desk, window = self._desk, self._window
        try:
            result = await self._perform(use, step)
            if isinstance(result, Result) and result.status == "ok":
                result = await self._send_changes(use, result)
        except (Error, Problem) as error:
            result = Result(_words(desk, error), "error")
        if not isinstance(result, Result):
            return result
        if result.status != "ok":
            await window.changes.drop(*window.changes.held)
        noted = desk.network.events(window, use.call)
        events, refused = [*result.events, *noted], [one for one in noted if isinstance(one, e.Refused)]
        remark = "\n".join(one.words for one in refused)
        with suppress(Error):
            image = use.session.put(await window.screenshot())
            events.append(e.Screenshot(use.call, window.typed.hide(window.page.url), image))
        return result._replace(output=window.typed.hide(str(result.output)), remark=remark, events=tuple(events))

    async def _perform(self, use: Use, step: s.Step) -> Result | e.Step:
        session, window = use.session, self._window
        if isinstance(step, s.HandOver):
            return await self._hand_over(use, step)
        if isinstance(step, s.Confirm):
            answer = session.answer(use.call)
            return _decided(use, "go on", answer) if answer else session.request(use.call, "confirm", step.question)
        if use.call in self._desk.calls:
            return Result("Done.")
        self._desk.calls.add(use.call)
        if isinstance(step, s.Open | s.Prove) and (why := self._desk.network.why_not(step.url)):
            return refusal(use.call, f"open {step.url}", why)
        if not isinstance(step, s.Prove):
            return Result(await acting.act(window, step))
        found = await acting.prove(window, step)
        what = f'no "{step.text}"' if step.absent else f'"{step.text}"'
        said = f"After a reload, {what} was found." if found else f"After a reload, the page does not show {what}."
        return Result(said, "ok" if found else "error", events=(e.ReadBack(what, step.url, found),))

    async def _hand_over(self, use: Use, step: s.HandOver) -> Result | e.Step:
        window = self._window
        if answer := use.session.answer(use.call):
            await window.settle()
            window.changes.free = False
            return _decided(use, "hand the page over", answer)
        if step.until and await window.shows(step.until):
            return Result(f'Not needed: the page shows "{step.until}" already.')
        if not window.visible:
            raise Problem(NO_SCREEN)
        window.changes.free = True
        await window.page.bring_to_front()
        page = window.typed.hide(window.page.url)
        reason = f"The browser's window is yours. {step.reason}"
        until = {"until": step.until} if step.until else {}
        return use.session.request(use.call, "hand_over", reason, (), page=page, **until)

    async def _send_changes(self, use: Use, result: Result) -> Result | e.Step:
        window = self._window
        await window.settle()
        while window.changes.held:
            request = (first := window.changes.held[0]).request
            abandoned = first.route and request.failure
            if abandoned or self._desk.network.why_not(request.url):
                await window.changes.drop(first)
                continue
            id, url = f"{use.call}.{self._desk.id}{first.number}", window.typed.hide(request.url)
            change = {"method": request.method, "url": url, "fields": changes.fields(request, window.typed)}
            self._proposed[id] = first
            ended = self._in_doubt(use, id, change) or await self.call(_call(id, SEND, change))
            if not isinstance(ended, e.CallEnded):
                return ended
            if ended.status != "ok":
                return Result(ended.text, ended.status, events=result.events)
            await window.settle()
        calls = use.session.view(Calls).ended
        sent = (calls[send.call].text for send in use.session.view(Sends).within(use.call))
        return result._replace(output=" ".join([str(result.output), *sent]))

    def _in_doubt(self, use: Use, id: str, change: dict[str, Any]) -> e.CallEnded | e.Asked | None:
        """A change like one that a lost window sent, or that got no answer, needs a person whatever the role says."""
        session, ended = use.session, use.session.view(Calls).ended
        for earlier in session.view(Sends).started.values():
            same_place = all(earlier.arguments[key] == change[key] for key in ("method", "url"))
            repeated = earlier in self._desk.sent_before and earlier.arguments == change
            if earlier.call != id and same_place and (repeated or ended[earlier.call].status != "ok"):
                if not (answer := session.answer(f"{id}/again")):
                    reason = "A request like this was sent before, and may have taken effect. Approve to send it again."
                    return session.request(f"{id}/again", "effect_unknown", reason, verb=SEND, arguments=change)
                if answer.approved:
                    return None
                return self.end(_call(id, SEND, change), _decided(use, "send it again", answer))
        return None


def _decided(use: Use, what: str, answer: e.Answered) -> Result:
    if answer.approved:
        return Result(f"The user has done their part. {answer.text}".strip())
    return refusal(use.call, what, answer.rejection)
