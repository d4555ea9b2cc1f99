"""Puts a question to the person on the real page."""

import asyncio
import json
from contextlib import suppress

from playwright.async_api import Error, Page

RETRY_S = 0.1

# It runs in a world of its own, behind a closed shadow root, and takes only real clicks: the site's scripts can
# neither press its buttons nor make up its answer.
_SHOW = """(text, yes, no, modal) => new Promise(resolve => {
  const add = (parent, tag, style, words = "") => {
    const element = parent.appendChild(document.createElement(tag));
    element.style.cssText = style;
    element.textContent = words;
    return element;
  };
  document.querySelector("longrein-banner")?.remove();
  const host = add(document.documentElement, "longrein-banner",
    `all: initial; position: fixed; z-index: 2147483647; inset: ${modal ? 0 : "auto"} 0 0 0`);
  const bar = add(host.attachShadow({mode: "closed"}), "div", `position: absolute; inset: auto 0 0 0; display: flex;
    gap: 12px; align-items: end; padding: 12px; background: #1c2333; color: white; font: 15px/1.4 sans-serif`);
  for (const [words, answer, colour] of [[yes, true, "#1a7f37"], [no, false, "#57606a"]]) {
    const style = `flex: none; width: 120px; height: 40px; border: 0; border-radius: 6px; font: inherit; color: white;
      cursor: pointer; background: ${colour}`;
    add(bar, "button", style, words).onclick = event => event.isTrusted && resolve(answer);
  }
  add(bar, "div", "white-space: pre-wrap; overflow: auto; overflow-wrap: anywhere; max-height: 35vh", text);
})"""
_REMOVE = "document.querySelector('longrein-banner')?.remove()"


async def ask(page: Page, text: str, *, hand_over: bool) -> bool | None:
    """None if the page went on to another document first. Unless it is handed over, the page takes no clicks."""
    words = ("Done", "Stop") if hand_over else ("Confirm", "Reject")
    arguments = json.dumps([f"Longrein: {text}", *words, not hand_over])
    with suppress(Error):
        await page.wait_for_load_state("domcontentloaded")
        line = await page.context.new_cdp_session(page)
        try:
            frame = (await line.send("Page.getFrameTree"))["frameTree"]["frame"]["id"]
            world = (await line.send("Page.createIsolatedWorld", {"frameId": frame}))["executionContextId"]
            shown = {"expression": f"({_SHOW})(...{arguments})", "contextId": world, "awaitPromise": True}
            if isinstance(answer := (await line.send("Runtime.evaluate", shown))["result"].get("value"), bool):
                return answer
        finally:
            with suppress(Error):  # It would take the place of a cancellation, and the question would be put again.
                await line.detach()
    await asyncio.sleep(RETRY_S)
    return None


async def remove(page: Page) -> None:
    with suppress(Error):
        await page.evaluate(_REMOVE)
