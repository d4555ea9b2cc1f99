"""Finds secrets in output, and puts a marker in the place of each."""

import base64
import copy
import hmac
import json
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote

# Anything shorter would blank ordinary words, and is a stand-in such as `none` more often than a secret.
MIN_SECRET = 8
MARK = "[redacted:"
MARKER = re.compile(r"\[redacted:[0-9a-f]{8}\]")
# Each shape is a fixed start, which is quick to look for, and the rest.
_SHAPES = {
    b"sk-": rb"(?=[\w-]{0,200}[A-Z])(?=[\w-]{0,200}\d)[\w-]{32,}",
    b"sk_live_": rb"\w{20,}",
    b"rk_live_": rb"\w{20,}",
    **dict.fromkeys((b"ghp_", b"gho_", b"ghu_", b"ghs_", b"ghr_", b"npm_", b"hf_"), rb"[A-Za-z0-9]{34,}"),
    b"github_pat_": rb"\w{40,}",
    b"glpat-": rb"[\w-]{20,}",
    b"pypi-Ag": rb"[\w-]{50,}",
    b"xox": rb"[abeprs]-[\w-]{20,}",
    **dict.fromkeys((b"AKIA", b"ASIA"), rb"[A-Z0-9]{16}\b"),
    b"AIza": rb"[\w-]{35}",
    b"eyJ": rb"[\w-]{10,2000}\.eyJ[\w-]{10,8000}\.[\w-]{10,}",
    b"-----BEGIN ": rb"[A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!-)){40,8000}+-----END [A-Z ]{0,20}PRIVATE KEY-----",
}


def spellings(value: str) -> list[bytes]:
    """The value as it is, and as the usual encodings write it, the longest first."""
    raw = value.encode()
    escaped = json.dumps(value)[1:-1]
    forms = {raw, *(form.encode() for form in (quote(value), quote(value, ""), escaped, escaped.replace("/", r"\/")))}
    # In base64 a value looks different at each of three offsets, and its neighbours change its first and last letters.
    for offset in range(3):
        middle = raw[offset : offset + (len(raw) - offset) // 3 * 3]
        forms |= {base64.b64encode(middle), base64.urlsafe_b64encode(middle)}
    forms |= {line.strip() for line in raw.splitlines() if not line.startswith(b"-----")}
    return sorted((form for form in forms if len(form) >= MIN_SECRET), key=lambda form: (-len(form), form))


class Redactor:
    def __init__(self, values: Iterable[str], patterns: Iterable[str], salt: Callable[[], bytes]) -> None:
        """The `salt` keeps anyone who has only a marker from testing guesses against it."""
        self.known = [form for value in values for form in spellings(value)]
        self._patterns, self._salt = [re.compile(pattern) for pattern in patterns], salt

    def __call__(self, data: bytes) -> bytes:
        parts, done = [], 0
        for start, end in self._spans(data):
            parts += [data[done:start], self._marker(data[start:end]).encode()]
            done = end
        return b"".join([*parts, data[done:]]) if parts else data

    def text(self, text: str) -> str:
        return self(text.encode(errors="replace")).decode(errors="replace")

    def also(self, patterns: Iterable[str]) -> Redactor:
        """The same, with another role's patterns besides."""
        wider = copy.copy(self)
        wider._patterns = [*self._patterns, *map(re.compile, patterns)]
        return wider

    def originals(self, data: bytes) -> dict[str, str]:
        """What each marker stands for in the redacted form of `data`."""
        found = (data[start:end] for start, end in self._spans(data))
        return {self._marker(value): value.decode(errors="replace") for value in found}

    def _marker(self, value: bytes) -> str:
        return f"{MARK}{hmac.digest(self._salt(), value, 'sha256').hex()[:8]}]"

    def _spans(self, data: bytes) -> list[tuple[int, int]]:
        merged: list[tuple[int, int]] = []
        for start, end in sorted(self._matches(data)):
            if merged and start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            elif start < end:
                merged.append((start, end))
        return merged

    def _matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        for form in self.known:
            if form in data:
                yield from (found.span() for found in re.finditer(re.escape(form), data))
        for start, rest in _SHAPES.items():
            if start in data:
                # It must begin a word, which in JSON may come after an escape such as `\n`.
                shape = rb"%s(?:(?<![A-Za-z0-9]%s)|(?<=\\[nrt]%s))%s" % (start, start, start, rest)
                yield from (found.span() for found in re.finditer(shape, data))
        text = data.decode(errors="surrogateescape") if self._patterns else ""
        for pattern in self._patterns:
            letter = end = 0
            for found in pattern.finditer(text):
                begin = end + len(text[letter : found.start()].encode(errors="surrogateescape"))
                letter, end = found.end(), begin + len(found[0].encode(errors="surrogateescape"))
                yield begin, end


class Scrubber:
    """Takes one value out of a stream. It holds back only what may be the start of it, so nothing else is delayed."""

    def __init__(self, value: str, stand_in: str) -> None:
        self._forms, self._stand_in, self._held = spellings(value), stand_in.encode(), b""

    def whole(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, self._stand_in)
        return data

    def feed(self, data: bytes) -> bytes:
        """Empty data ends the stream."""
        text = self.whole(self._held + data)
        cut = min((_may_begin(text, form) for form in self._forms if data), default=len(text))
        self._held = text[cut:]
        return text[:cut]


def _may_begin(text: bytes, form: bytes) -> int:
    at = text.find(form[0], max(0, len(text) - len(form)))
    while at >= 0 and not form.startswith(text[at:]):
        at = text.find(form[0], at + 1)
    return len(text) if at < 0 else at
