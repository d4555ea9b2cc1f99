"""Splits a patch into files and numbered lines, with the code in them highlighted."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from markupsafe import Markup, escape
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Token

from longrein.core.text import plain

# Lexers are slow, and on long lines some are very slow. Past these, lines keep only the colour of their sign.
MAX_HIGHLIGHTED_LINES, MAX_HIGHLIGHTED_WIDTH = 3000, 400
MAX_WIDTH = 2000
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_CLASSES = (
    *((Token.Comment, "c"), (Token.Keyword, "k"), (Token.Operator.Word, "k"), (Token.String, "s")),
    *((Token.Number, "n"), (Token.Name.Builtin, "n"), (Token.Name.Function, "f"), (Token.Name.Class, "f")),
    *((Token.Name.Tag, "f"), (Token.Name.Decorator, "f")),
)
_KINDS = {"+": "add", "-": "del", " ": "same"}
_NOTES = ("new file", "deleted file", "rename from", "old mode", "new mode", "Binary files")


class Line(NamedTuple):
    kind: str
    old: int | None
    new: int | None
    code: Markup


class File(NamedTuple):
    path: str
    notes: list[str]
    added: int
    removed: int
    lines: list[Line]
    # Lines that did not fit.
    left_out: int


class Diff(NamedTuple):
    files: list[File]
    added: int
    removed: int
    cut: bool


def parse(patch: str, most: int) -> Diff:
    """At most `most` lines in all, and as many files."""
    files: list[File] = []
    parts, shown = re.split(r"^diff --git ", patch, flags=re.MULTILINE)[1:], 0
    for part in parts[:most]:
        head, mark, body = part.partition("\n@@ ")
        header, rows = head.split("\n"), (mark[1:] + body).removesuffix("\n").split("\n") if mark else []
        path, fitting = _path(header), rows[: most - shown]
        lexer = _lexer(path.rpartition("/")[2]) if fitting and shown + len(fitting) <= MAX_HIGHLIGHTED_LINES else None
        notes = [
            re.sub(r"(?<=file) mode 100644|(?<=Binary file)s .*", "", row) for row in header if row.startswith(_NOTES)
        ]
        counts = body.count("\n+"), body.count("\n-")
        files.append(File(path, notes, *counts, _lines(fitting, lexer), len(rows) - len(fitting)))
        shown += len(fitting)
    cut = len(parts) > most or any(file.left_out for file in files)
    return Diff(files, sum(file.added for file in files), sum(file.removed for file in files), cut)


def _path(header: list[str]) -> str:
    """Unless it was renamed, the first line names the file twice. Git quotes an unusual name as C would."""
    renamed = [row.removeprefix("rename to ") for row in header if row.startswith("rename to ")]
    name = renamed[0] if renamed else re.sub(r'^("?)b/', r"\1", header[0][len(header[0]) // 2 + 1 :])
    if name.startswith('"'):
        return name[1:-1].encode().decode("unicode_escape").encode("latin-1").decode(errors="backslashreplace")
    return name


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    kind = find_lexer_class_for_filename(name)
    return kind(stripnl=False) if kind else None


def _lines(rows: list[str], lexer: Lexer | None) -> list[Line]:
    lines, old, new = [], 0, 0
    for row in rows:
        kind = _KINDS.get(row[:1], "hunk")
        if hunk := _HUNK.match(row):
            old, new = int(hunk[1]), int(hunk[2])
        start = 0 if kind == "hunk" else 1  # After the sign.
        text = plain(row[start:MAX_WIDTH].removesuffix("\r"))
        if len(row) > MAX_WIDTH:
            text += f"… ({len(row) - MAX_WIDTH:,} more characters)"
        code = (
            _highlighted(text, lexer)
            if lexer and kind != "hunk" and len(text) <= MAX_HIGHLIGHTED_WIDTH
            else escape(text)
        )
        has_old, has_new = kind in ("same", "del"), kind in ("same", "add")
        lines.append(Line(kind, old if has_old else None, new if has_new else None, code))
        old, new = old + has_old, new + has_new
    return lines


def _highlighted(text: str, lexer: Lexer) -> Markup:
    """Each line by itself: a hunk may begin inside a string, and one wrong guess would then colour all the rest."""
    tokens = [(kind, value.removesuffix("\n")) for _, kind, value in lexer.get_tokens_unprocessed(f"{text}\n")]
    if "".join(value for _, value in tokens) != text:  # A reviewer must see every character.
        return escape(text)
    spans = (
        f'<span class="{name}">{escape(value)}</span>' if (name := _class(kind)) else escape(value)
        for kind, value in tokens
    )
    return Markup("".join(spans))


@lru_cache(maxsize=1024)
def _class(kind: Any) -> str | None:
    return next((name for family, name in _CLASSES if kind in family), None)
