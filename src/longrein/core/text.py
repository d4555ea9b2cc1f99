"""Makes text from models, files and users safe to show, and short enough to read."""

import re

# Control characters, and the marks that reorder or hide what a reader sees.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """Each unsafe character becomes its escape, such as `\\x1b`. Tabs and line ends stay."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain_json(text: str) -> str:
    """The same JSON value, with no unsafe character left unescaped."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def one_line(text: str, width: int) -> str:
    line = " ".join(plain(text[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def head_and_tail(text: str, size: int, address: object) -> str:
    if len(text) <= size:
        return text
    gap = f"[… {len(text) - size:,} characters left out. The whole is stored at {address}]"
    return f"{text[: size // 2]}\n{gap}\n{text[-size // 2 :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def some(names: tuple[str, ...] | list[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
