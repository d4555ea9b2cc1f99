"""Performs the steps that need no person. One that fails raises a Problem, in words for whoever wrote it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, cast
from urllib.parse import unquote_plus

from playwright.async_api import Locator

from longrein.core import steps as s
from longrein.core.errors import Problem
from longrein.environment.browser.window import POLL_S, Window

_TEXT = "element => element.value ?? element.innerText"


async def act(window: Window, step: s.Open | s.OnElement | s.Expect) -> str:
    match step:
        case s.Open():
            response = await window.page.goto(step.url, wait_until="domcontentloaded")
            if response and response.status >= 400:
                raise Problem(f"The site answered {response.status}.")
        case s.Expect():
            if not await _in_time(window, lambda: _as_expected(window, step.text, step.absent)):
                raise Problem(f'The page {"still shows" if step.absent else "does not show"} "{step.text}".')
        case s.Click():
            await (await _find(window, step)).click()
        case s.Fill():
            field = await _find(window, step)
            if await field.evaluate("field => field.type === 'password' || field.autocomplete === 'one-time-code'"):
                raise Problem("Only the user may fill in a password or a code: use `hand_over`.")
            await field.fill(step.value)
            if step.enter:
                await field.press("Enter")
        case s.Select():
            await (await _find(window, step)).select_option(label=step.option)
        case s.Extract():
            return str(await (await _find(window, step)).evaluate(_TEXT))
    return "Done."


async def prove(window: Window, step: s.Prove) -> bool:
    """It loads the page twice: the first may carry a passing message of success, which proves nothing."""
    if not step.absent and step.text.casefold() in unquote_plus(step.url).partition("?")[2].casefold():
        raise Problem("The text is in the address's query, so the page may only be repeating it. That proves nothing.")
    await window.page.goto(step.url, wait_until="domcontentloaded")
    response = await window.page.reload(wait_until="domcontentloaded")
    await window.settle()
    if not response or not response.ok:
        raise Problem(f"The site answered {response.status if response else 'nothing'}.")
    if step.absent and window.page.url.rstrip("/") != step.url.rstrip("/"):
        raise Problem(f"The site went on to {window.page.url}, where the lack of the text proves nothing.")
    return await _in_time(window, lambda: _as_expected(window, step.text, step.absent))


async def _as_expected(window: Window, text: str, absent: bool) -> bool:
    return await window.shows(text) != absent


async def _find(window: Window, step: s.OnElement) -> Locator:
    found: list[Locator] = []

    async def look() -> bool:
        found.clear()
        for frame in window.page.frames:
            found.extend(await frame.get_by_role(cast(Any, step.role), name=step.name or None, exact=True).all())
        return len(found) >= (step.nth or 1)

    if not await _in_time(window, look):
        raise Problem(f"The page has {f'only {len(found)} of' if found else 'no'} {step}.")
    if found[1:] and not step.nth:
        raise Problem(f"The page has {len(found)} of {step}; say which with `nth`.")
    return found[(step.nth or 1) - 1]


async def _in_time(window: Window, condition: Callable[[], Awaitable[bool]]) -> bool:
    deadline = time.monotonic() + window.timeout_s
    while not await condition():
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(POLL_S)
    return True
