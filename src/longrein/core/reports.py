"""A result that makes claims and cites sources for them."""

import datetime
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from longrein.core.text import plain

_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--", "\u00ad\u200b")


class Citation(Struct, frozen=True, omit_defaults=True):
    source: str
    passage: str
    # Longrein fills these in from the ledger, whatever the model wrote.
    read_at: str = ""
    call: str = ""
    page: int = 0


class Claim(Struct, frozen=True):
    claim: str
    citations: tuple[Citation, ...]


class Report(Struct, frozen=True):
    answer: str
    claims: tuple[Claim, ...]
    gaps: tuple[str, ...] = ()


def cited(result: Any) -> Iterator[Any]:
    """Each entry of every list named `citations`, at any depth."""
    pending = [result]
    for value in pending:
        if isinstance(value, dict):
            if citations := value.get("citations"):
                yield from citations if isinstance(citations, list) else [citations]
            pending += value.values()
        elif isinstance(value, list):
            pending += value


def comparable(text: str) -> str:
    """Text without what copying changes: spaces, line breaks, and the shapes of quotes, dashes and ligatures."""
    return "".join(unicodedata.normalize("NFKC", text).translate(_QUOTES).split())


def timestamp(at: float) -> str:
    return datetime.datetime.fromtimestamp(at, datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def markdown(title: str, report: Report) -> str:
    numbers = {citation: 0 for claim in report.claims for citation in claim.citations}
    numbers = {citation: number for number, citation in enumerate(numbers, 1)}
    claims = (f"- {_line(c.claim)} {''.join(f'[{numbers[cited]}]' for cited in c.citations)}" for c in report.claims)
    sources = (
        f"{number}. {_line(c.source)}{f', page {c.page}' * bool(c.page)}, read {_line(c.read_at)}\n"
        f"   > {_line(c.passage)}"
        for c, number in numbers.items()
    )
    parts = [f"# {_line(title)}", *map(_line, re.split(r"\n\s*\n", report.answer)), "## Claims", "\n".join(claims)]
    parts += ["## Not answered", "\n".join(f"- {_line(gap)}" for gap in report.gaps)] if report.gaps else []
    return "\n\n".join([*parts, "## Sources", "\n".join(sources)]) + "\n"


def _line(text: str) -> str:
    """A model's or a document's words stay words: they make no link, image, tag or heading."""
    return re.sub(r"[\\\[\]<]|^[#>]", r"\\\g<0>", " ".join(plain(text).split()))
