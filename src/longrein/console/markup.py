"""Renders templates. Every value is escaped, and the policy lets only the page's own script and style run."""

import base64
import hashlib
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup, escape

from longrein.core.task import Spend
from longrein.core.text import counted, duration, one_line, plain

HERE = Path(__file__).parent
_CODE = re.compile(r"`([^`\n]+)`")
STYLE, SCRIPT = ((HERE / "static" / name).read_text(encoding="utf-8") for name in ("console.css", "console.js"))


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


REPORT_POLICY = f"default-src 'none'; style-src {_hashed(STYLE)}; base-uri 'none'; img-src data:"
POLICY = f"{REPORT_POLICY} 'self'; script-src {_hashed(SCRIPT)}; connect-src 'self'; form-action 'self'"

# The colour of each state, outcome and status. Its word always stands beside it.
TONES = {
    "good": ("delivered", "answered", "completed", "passed", "done"),
    "bad": ("error", "gave_up", "denied", "failed", "timed_out", "cannot_start", "refused", "invalid", "interrupted"),
    "warn": ("waiting_for_approval", "paused"),
    "busy": ("running", "compacting", "verifying", "waiting"),
}
_TONE_OF = {word: tone for tone, words in TONES.items() for word in words}


def dollars(usd: float) -> str:
    return "<$0.01" if 0 < usd < 0.005 else f"${usd:,.2f}"


def cost(spend: Spend) -> str:
    return dollars(spend.usd) if not spend.unpriced else f"{dollars(spend.usd)}+" if spend.usd else "unpriced"


def as_text(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.format(msgspec.json.encode(value)).decode()


def facts(details: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """The details of a request, with a call's arguments each on a row of its own."""
    for name, value in details.items():
        for label, part in value.items() if name == "arguments" and isinstance(value, dict) else [(name, value)]:
            lines = isinstance(part, list) and name != "arguments" and all(isinstance(line, str) for line in part)
            yield label.replace("_", " "), "\n".join(part) if lines else as_text(part)


def prose(text: str) -> Markup:
    """Text in which `this` is shown as code. Nothing else in it means anything."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(plain(text)))))


@jinja2.pass_context
def url(context: jinja2.runtime.Context, path: str, **query: object) -> str:
    """In a report, which has no token, each task is a place in the page."""
    if not (token := context["token"]):
        return f"#{path.rpartition('/')[2]}"
    return f"{path}?{urlencode({name: value for name, value in query.items() if value} | {'token': token})}"


def _shown(value: object) -> object:
    return plain(value) if type(value) is str else "" if value is None else value


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_shown,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"url": url, "STYLE": Markup(STYLE), "SCRIPT": Markup(SCRIPT), "REPORT_POLICY": REPORT_POLICY}
_templates.filters |= {
    "tone": lambda word: _TONE_OF.get(word, "idle"),
    "words": lambda word: "needs you" if word == "waiting_for_approval" else word.replace("_", " "),
    "ago": lambda moment: (
        "just now" if time.time() - moment < 60 else f"{duration(max(time.time() - moment, 120))} ago"
    ),
    "clock": lambda moment, format="%Y-%m-%d %H:%M:%S %Z": time.strftime(format, time.localtime(moment)),
    "number": "{:,}".format,
    "folder": lambda path: PurePath(path).name,
    **{filter.__name__: filter for filter in (duration, dollars, cost, as_text, facts, prose, counted, one_line)},
}


def render(template: str, token: str | None, **values: Any) -> str:
    return _templates.get_template(template).render(token=token, **values)
