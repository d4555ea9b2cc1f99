"""A task's window, which outlives its sessions: it is held for a bounded time while the task waits in the inbox."""

import asyncio
import secrets
import time
from contextlib import AsyncExitStack, suppress

from longrein.core import events as e
from longrein.core.lifecycle import CLAIMED
from longrein.core.task import Task
from longrein.environment.browser import banner
from longrein.environment.browser.window import Window
from longrein.session.browsing.network import Network
from longrein.session.browsing.sends import SEND, Sends
from longrein.session.services import Services
from longrein.session.session import Session

POLL_S = 0.1
BY = "the person at the browser"

_held: dict[str, Held] = {}


class Held:
    def __init__(self, session: Session, window: Window, network: Network, stack: AsyncExitStack) -> None:
        self.window, self.network = window, network
        # An approval is for a request of this window, and never for that of a later one.
        self.id = secrets.token_hex(3)
        # The calls that were begun here, and the changes that earlier windows sent.
        self.calls: set[str] = set()
        self.sent_before = list(session.view(Sends).started.values())
        self._services: Services = session.services
        self._task = session.task.id
        self._prompt: tuple[e.Asked, asyncio.Task[None]] | None = None
        self._ending = asyncio.Event()
        self._keeper = asyncio.create_task(self._keep(stack))

    async def close(self) -> None:
        self._ending.set()
        await asyncio.shield(self._keeper)

    async def withdraw(self) -> None:
        """Takes the question off the page."""
        if prompt := self._prompt:
            prompt[1].cancel()
            await asyncio.wait([prompt[1]])
            for page in self.window.context.pages:
                await banner.remove(page)
            if self._prompt is prompt:
                self._prompt = None

    async def _keep(self, stack: AsyncExitStack) -> None:
        active_at = time.monotonic()
        try:
            while not self._ending.is_set() and not self.window.closed:
                task = self._services.store.get(self._task)
                if task.state in CLAIMED:
                    active_at = time.monotonic()
                if task.ended or time.monotonic() - active_at > self._services.config.browser.hold_minutes * 60:
                    break
                await self._show(task)
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._ending.wait(), POLL_S)
        finally:
            _held.pop(self._task, None)
            if self._prompt:
                self._prompt[1].cancel()
            # Only the end of the process cancels this. It cancels Playwright's reader too, so that no answer to a
            # `close` could come; its driver ends the browser as soon as we are gone.
            if not self._keeper.cancelling():
                await stack.aclose()

    async def _show(self, task: Task) -> None:
        if self._prompt and self._prompt[0] != task.request:
            await self.withdraw()
        elif not self._prompt and task.request and (text := _on_the_page(task.request)):
            self._prompt = (task.request, asyncio.create_task(self._ask(task.request, text)))

    async def _ask(self, request: e.Asked, text: str) -> None:
        async def clicked() -> bool:
            hand_over = request.topic == "hand_over"
            while (answer := await banner.ask(self.window.page, text, hand_over=hand_over)) is None:
                pass
            return answer

        async def arrived() -> bool:
            while not (until := request.details.get("until")) or not await self.window.shows(until):
                await asyncio.sleep(POLL_S)
            return True

        ways = [asyncio.create_task(clicked()), asyncio.create_task(arrived())]
        try:
            done, _ = await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for way in ways:
                way.cancel()
            await asyncio.gather(*ways, return_exceptions=True)
        store, first = self._services.store, done.pop()
        with store.db.transaction():
            if not first.exception() and store.get(self._task).request == request:
                store.append(self._task, e.Answered(request.id, first.result(), BY))
        self._services.wake()


def _on_the_page(request: e.Asked) -> str | None:
    if request.topic in ("hand_over", "confirm"):
        return request.reason
    if request.details.get("verb") != SEND:
        return None
    change = request.details["arguments"]
    lines = (f"{name}: {value}" for name, value in change["fields"].items())
    doubt = f"{request.reason}\n" if request.topic == "effect_unknown" else ""
    return "\n".join([f"{doubt}Send this? {change['method']} {change['url']}", *lines])


def live(session: Session) -> Held | None:
    held = _held.get(session.task.id)
    return held if held and not held.window.closed else None


async def window_of(session: Session) -> Held:
    if not (held := live(session)):
        await let_go(session)
        async with AsyncExitStack() as stack:
            network = await Network.open(session, stack)
            window = await Window.open(session.services.config.browser, network.port, stack)
            held = _held[session.task.id] = Held(session, window, network, stack.pop_all())
    return held


async def let_go(session: Session) -> None:
    if held := _held.get(session.task.id):
        await held.close()
