"""One browser with an empty profile, whose only way out is a proxy."""

import asyncio
import os
import shutil
import sys
import time
from contextlib import AsyncExitStack, suppress

from playwright.async_api import BrowserContext, Dialog, Error, Locator, Page, Request, async_playwright

from longrein.core.config import BrowserConfig
from longrein.core.errors import Fault
from longrein.core.text import one_line
from longrein.environment.browser.changes import Changes
from longrein.environment.browser.typed import LISTENER, Typed

PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
FLAGS = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--no-pings",
    # Playwright cannot hold back what a shared worker sends.
    "--disable-blink-features=SharedWorker",
    # The ways round a proxy: UDP, and asking a name server directly.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# A page has settled when it has had no request under way for this long. One that polls never does.
QUIET_S, LONGEST_SETTLE_S = 0.15, 5
POLL_S = 0.05
JPEG_QUALITY = 60


class Window:
    def __init__(self, context: BrowserContext, config: BrowserConfig, visible: bool) -> None:
        self.context, self.visible, self.timeout_s = context, visible, config.step_timeout_s
        self.changes, self.typed = Changes(), Typed()
        # The addresses that pages asked for, as opposed to the browser's own business.
        self.asked_for: set[str] = set()
        self._under_way: set[Request] = set()
        self._stirred = 0.0

    @classmethod
    async def open(cls, config: BrowserConfig, proxy_port: int, stack: AsyncExitStack) -> Window:
        """It lives until `stack` is closed."""
        program = next(filter(None, map(shutil.which, [config.path] if config.path else PROGRAMS)), None)
        if not program:
            raise Fault("No browser was found. Install Chromium or Chrome, or set `path` under [browser].")
        has_screen = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))
        visible = has_screen and not config.headless
        playwright = await stack.enter_async_context(async_playwright())
        try:
            browser = await playwright.chromium.launch(
                executable_path=program,
                headless=not visible,
                args=FLAGS,
                proxy={"server": f"http://127.0.0.1:{proxy_port}", "bypass": "<-loopback>"},
                chromium_sandbox=os.getuid() != 0,  # Chromium cannot sandbox itself as root.
            )
        except Error as error:
            raise Fault(f"{program} cannot start: {one_line(error.message, 600)}") from None
        stack.push_async_callback(browser.close)
        context = await browser.new_context(no_viewport=visible, accept_downloads=False)
        window = cls(context, config, visible)
        await window._prepare()
        return window

    async def _prepare(self) -> None:
        context = self.context
        context.set_default_timeout(self.timeout_s * 1000)
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)
        context.on("page", lambda page: page.on("websocket", lambda socket: self._note(socket.url)))
        context.on("dialog", self._dialog)
        await context.route("**", self.changes.intercept)
        await context.expose_function("longreinTyped", self._typed)
        await context.add_init_script(LISTENER)
        await context.new_page()

    @property
    def closed(self) -> bool:
        return not self.context.pages

    @property
    def page(self) -> Page:
        """The newest tab."""
        if self.closed:
            raise Error("The browser's window was closed.")
        return self.context.pages[-1]

    async def settle(self) -> None:
        self._stirred = began = time.monotonic()
        while time.monotonic() - began < LONGEST_SETTLE_S:
            busy = self._under_way - {held.request for held in self.changes.held}
            if not busy and time.monotonic() - self._stirred > QUIET_S:
                return
            await asyncio.sleep(POLL_S)
        self._under_way.clear()  # These are streams, which the next step need not wait for.

    async def shows(self, text: str) -> bool:
        with suppress(Error):  # It is between two documents.
            for frame in self.page.frames:
                if await frame.get_by_text(text).filter(visible=True).count():
                    return True
        return False

    async def outline(self) -> str:
        await self._private_fields()
        parts = [f"Page: {await self.page.title()} at {self.page.url}"]
        for frame in self.page.frames:
            with suppress(Error):
                if await frame.locator("body").count() and (text := await frame.locator("body").aria_snapshot()):
                    parts += [f"Frame at {frame.url}", text] if frame.parent_frame else [text]
        return self.typed.hide("\n".join(parts))

    async def screenshot(self) -> bytes:
        mask = await self._private_fields()
        mask += [frame.get_by_text(phrase) for frame in self.page.frames for phrase in self.typed.phrases]
        return await self.page.screenshot(type="jpeg", quality=JPEG_QUALITY, mask=mask)

    async def _private_fields(self) -> list[Locator]:
        """Values are read out and compared here. To pass them in would give one site's password to another."""
        found = []
        for frame in self.page.frames:
            fields = frame.locator("input, textarea")
            for at, (kind, value) in enumerate(await fields.evaluate_all("all => all.map(f => [f.type, f.value])")):
                if kind == "password":
                    self.typed.add(value, value)
                if value and self.typed.within(value):
                    found.append(fields.nth(at))
        return found

    def _typed(self, field: object, value: object, is_password: object) -> None:
        if self.changes.free or is_password:
            self.typed.add(str(field), str(value))

    async def _dialog(self, dialog: Dialog) -> None:
        """Whatever "Are you sure?" leads to is held and confirmed like any other change."""
        if not self.changes.free:
            with suppress(Error):
                await dialog.accept()

    def _began(self, request: Request) -> None:
        self._under_way.add(request)
        self._note(request.url)

    def _ended(self, request: Request) -> None:
        self._under_way.discard(request)
        self._stirred = time.monotonic()

    def _note(self, url: str) -> None:
        self.asked_for.add("/".join(url.split("/")[:3]))
