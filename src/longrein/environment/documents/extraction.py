"""Turns documents into passages. This runs as a program of its own, so a hostile file can exhaust only that."""

import io
import re
import resource
import signal
import sys
import zipfile
from collections.abc import Callable, Iterator
from xml.etree import ElementTree

import chardet
import msgspec
lazy import pypdf
lazy from selectolax.lexbor import LexborHTMLParser

MAX_SECONDS = 30
MAX_MEMORY_BYTES = 2**30
MAX_UNPACKED_BYTES = 64 * 2**20
MAX_CHARACTERS = 10_000_000
# Long enough to stand alone, and short enough that a match is about one thing.
PASSAGE = 1200

_BLOCKS = "p,div,li,dt,dd,tr,pre,br,h1,h2,h3,h4,h5,h6,blockquote,section,article,caption,summary,option,figcaption"
_NOT_CONTENT = "script,style,template,noscript,del,nav,[role=navigation],[hidden],a.headerlink"
_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_IN_WORD = {"tab": "\t", "br": "\n", "cr": "\n", "p": "\n\n", "noBreakHyphen": "-"}
# Without a mark, ten to the sixth would read as 106.
_RAISED = {"superscript": "^", "subscript": "_"}


class Passage(msgspec.Struct, frozen=True, array_like=True):
    text: str
    # Counted from 1 in a PDF, and 0 in what has no pages.
    page: int = 0


def _decoded(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=MAX_UNPACKED_BYTES, prefer_superset=True)
    return data.decode(guess["encoding"] or "utf-8", "replace")


def _text(data: bytes) -> Iterator[Passage]:
    yield Passage(_decoded(data))


def _html(data: bytes) -> Iterator[Passage]:
    page = LexborHTMLParser(_decoded(data))
    for node in reversed(page.css(_NOT_CONTENT)):
        node.decompose()
    for selector, gap in ((_BLOCKS, "\n\n"), ("td,th", "\t")):
        for node in page.css(selector):
            node.insert_after(gap)
    for tag, mark in zip(("sup", "sub"), _RAISED.values(), strict=True):
        for node in page.css(tag):
            node.insert_before(mark)
    yield Passage(page.body.text() if page.body else "")


def _pdf(data: bytes) -> Iterator[Passage]:
    for number, page in enumerate(pypdf.PdfReader(io.BytesIO(data)).pages, 1):
        yield Passage(page.extract_text(), number)


def _word(data: bytes) -> Iterator[Passage]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if archive.getinfo("word/document.xml").file_size > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MB")
        yield Passage("".join(_in_word(ElementTree.fromstring(archive.read("word/document.xml")))))


def _in_word(node: ElementTree.Element) -> Iterator[str]:
    """As it reads with all tracked changes accepted."""
    name = node.tag.removeprefix(_WORD)
    if name == "vertAlign":
        yield _RAISED.get(node.get(f"{_WORD}val", ""), "")
    elif name not in ("del", "moveFrom", "pPr", "rPrChange"):
        yield node.text or "" if name == "t" else _IN_WORD.get(name, "")
        for child in node:
            yield from _in_word(child)


FORMATS: dict[str, Callable[[bytes], Iterator[Passage]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc"), _text),
    **dict.fromkeys((".html", ".htm", ".xhtml"), _html),
    ".pdf": _pdf,
    ".docx": _word,
}


def passages(suffix: str, data: bytes) -> list[Passage]:
    found, total = [], 0
    for whole in FORMATS[suffix](data):
        if (total := total + len(whole.text)) > MAX_CHARACTERS:
            raise ValueError(f"it holds more than {MAX_CHARACTERS:,} characters")
        lines = (line.rstrip() for line in whole.text.encode(errors="replace").decode().replace("\0", "").splitlines())
        found += [Passage(text, whole.page) for text in _split(re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n"))]
    if not found:
        raise ValueError("it holds no text")
    return found


def _split(text: str) -> Iterator[str]:
    """Cuts after a paragraph if it can, else after a line, a sentence or a word. The pieces add up to the text."""
    start = 0
    while start < len(text):
        end = start + PASSAGE
        if end < len(text):
            gaps = ((text.rfind(gap, start + PASSAGE // 3, end), gap) for gap in ("\n\n", "\n", "。", ". ", " "))
            end = next((at + len(gap) for at, gap in gaps if at > 0), end)
        yield text[start:end] + "\n" * (end >= len(text))
        start = end


def main() -> None:
    """Reads `SUFFIX SIZE`, a line end and that many bytes; writes a line of JSON: the passages, or why not."""
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for header in sys.stdin.buffer:
        suffix, size = header.decode().split()
        data = sys.stdin.buffer.read(int(size))
        signal.alarm(int(sys.argv[1]))  # With no handler it ends the process, even in the middle of compiled code.
        try:
            answer: list[Passage] | str = passages(suffix, data)
        except Exception as error:
            answer = ascii(str(error)[:200] or type(error).__name__)[1:-1]
        signal.alarm(0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
