"""Holds back each request that may change something at the site, until the gate lets it go."""

import asyncio
import email.parser
import email.policy
import json
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import parse_qsl

from playwright.async_api import Error, Page, Request, Route

from longrein.environment.browser.typed import HIDDEN, Typed

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
# Each one takes a person's attention. A page that sends more in one step is not filling in a form.
MAX_HELD = 20
_CREDENTIAL = re.compile(r"csrf|xsrf|token|nonce|passw|secret|viewstate", re.IGNORECASE)
_SUBMIT = """url => {
  const form = Object.assign(document.createElement("form"), {method: "post", action: url, target: "_self"});
  document.documentElement.append(form);
  setTimeout(() => form.submit());
}"""


class Held(NamedTuple):
    number: int
    request: Request
    # A script's request stays paused. A form's is answered with "no content" and has none: a page that is in the
    # middle of a navigation could not be shown to the person. Its very bytes are sent later.
    route: Route | None


class Changes:
    def __init__(self) -> None:
        self.held: list[Held] = []
        # While a person has the page, what they send is their own act.
        self.free = False
        self._count = 0
        self._resending: tuple[Request, asyncio.Future[Request]] | None = None

    async def intercept(self, route: Route, request: Request) -> None:
        with suppress(Error):  # The page has gone, and its request with it.
            if request.method in SAFE_METHODS or self.free:
                await route.continue_()
            elif self._resending and request.is_navigation_request() and request.url == self._resending[0].url:
                (original, sent), self._resending = self._resending, None
                sent.set_result(request)
                headers = request.headers | {"content-type": original.headers.get("content-type", "")}
                await route.continue_(post_data=original.post_data_buffer or b"", headers=headers)
            elif request.resource_type in ("ping", "cspreport") or len(self.held) >= MAX_HELD:
                await route.abort("aborted")
            else:
                self._count += 1
                self.held.append(Held(self._count, request, None if request.is_navigation_request() else route))
                if request.is_navigation_request():
                    await route.fulfill(status=204)

    async def send(self, held: Held, page: Page) -> int | None:
        """The status of the site's answer, if one came."""
        self.held.remove(held)
        request = held.request
        if held.route:
            await held.route.continue_()
        else:
            frame = page.main_frame
            with suppress(Error):  # A form that opens a new tab has no frame yet.
                frame = request.frame
            sent: asyncio.Future[Request] = asyncio.get_running_loop().create_future()
            self._resending = (request, sent)
            try:
                await frame.evaluate(_SUBMIT, request.url)
                request = await sent
            finally:
                self._resending = None
        response = await request.response()
        return response.status if response else None

    async def drop(self, *dropped: Held) -> None:
        for held in dropped:
            self.held.remove(held)
            if held.route:
                with suppress(Error):
                    await held.route.abort("aborted")


def fields(request: Request, typed: Typed) -> dict[str, str]:
    """What a request carries, for a person to read."""
    shown: dict[str, str] = {}
    for name, value in _pairs(request.headers.get("content-type", ""), request.post_data_buffer or b""):
        value = HIDDEN if _CREDENTIAL.search(name) or typed.within(value) else value
        name = typed.hide(name)
        shown[name] = f"{shown[name]}, {value}" if name in shown else value
    return shown


def _pairs(kind: str, body: bytes) -> list[tuple[str, str]]:
    text = body.decode(errors="replace")
    if kind.startswith("application/x-www-form-urlencoded"):
        return parse_qsl(text, keep_blank_values=True)
    if kind.startswith("multipart/"):
        parser = email.parser.BytesParser(policy=email.policy.HTTP)
        parts = parser.parsebytes(f"Content-Type: {kind}\r\n\r\n".encode() + body).iter_parts()
        named = ((part.get_param("name", "", "content-disposition"), part.get_payload(decode=True)) for part in parts)
        return [(str(name), data.decode(errors="replace")) for name, data in named if isinstance(data, bytes)]
    with suppress(ValueError, AttributeError, RecursionError):
        values = json.loads(text).items()
        return [(name, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)) for name, v in values]
    return [("body", text)] if text else []
