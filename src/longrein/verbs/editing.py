"""Replaces one piece of a file and leaves every other byte alone, whatever its encoding and line ends."""

import codecs
import re

from longrein.core.errors import Problem

_UTF16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def replace_once(data: bytes, old: str, new: str) -> tuple[bytes, int]:
    """The new content, and the line at which the change begins."""
    if old == new:
        raise Problem("`old` and `new` are the same.")
    encoding = _UTF16.get(data[:2], "utf-8")
    # Bytes that are not text in this encoding pass through as stand-ins, and come back unchanged.
    errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
    try:
        text = data.decode(encoding, errors)
    except UnicodeDecodeError:
        raise Problem("The file is not text.") from None
    if re.search("[\udc80-\udcff]", text) and encoding == "utf-8":
        if not (old + new).isascii() and not _has_utf8(text):
            raise Problem("This file is not UTF-8: write each byte above 127 as `read` shows it, such as \\xe9.")
        old, new = (re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), s) for s in (old, new))
    # A model sees every line end as \n.
    pattern = r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n")))
    found = list(re.finditer(rf"(?<!\r(?=\n))(?=({pattern}))", text))
    if not found:
        raise Problem("`old` is not in the file. Read the file again and copy the text exactly, without line numbers.")
    lines = [text.count("\n", 0, match.start()) + 1 for match in found[:10]]
    if len(found) > 1:
        raise Problem(f"`old` is in the file {len(found)} times, at lines {lines}. Add neighbouring text to pick one.")
    start, end = found[0].span(1)
    return (text[:start] + _with_line_ends(new, text, start, end) + text[end:]).encode(encoding, errors), lines[0]


def _with_line_ends(new: str, text: str, start: int, end: int) -> str:
    """Each new line ends as the one that it replaces did, and further ones like the nearest."""
    ends = re.findall(r"\r?\n", text[start:end])
    near = text.find("\n", end) if "\n" in text[end:] else text.rfind("\n")
    usual = ends[-1] if ends else "\r\n" if near > 0 and text[near - 1] == "\r" else "\n"
    remaining = iter(ends)
    return re.sub(r"\r?\n", lambda _: next(remaining, usual), new)


def _has_utf8(text: str) -> bool:
    """Whether the file is UTF-8 with a stray byte, and not another encoding that looks like it here and there."""
    stray = len(re.findall("[\udc80-\udcff]", text))
    return sum(not letter.isascii() for letter in text) - stray > 4 * stray
