"""Reading, finding and changing files. Each runs in the box, so a link cannot lead out of it."""

import codecs
import re
import sys
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from longrein.core.errors import Problem
from longrein.core.images import media_type
from longrein.core.redaction import MARKER, Redactor
from longrein.core.scope import matcher, require_globs
from longrein.core.text import counted
from longrein.session.verb import Result, Use, verb
from longrein.verbs import editing

MAX_FILE_BYTES = 32 * 2**20
MAX_PAGE = 28_000
MAX_LINE = 2000
PAGE_LINES = 2000
# Of a matching line: what is shown, and what is looked through for secrets before that.
MAX_MATCH, MAX_SEARCHED = 400, 8000
MAX_LISTED = 1000
SEARCH_TIMEOUT_S = 60
_RIPGREP = (
    "rg",
    "--no-config",
    "--hidden",
    "--no-ignore-dot",
    "--no-require-git",
    "--no-messages",
    "--no-ignore-messages",
)
# Of ripgrep's globs the last one wins.
_NOT_GIT = "--glob=!.git"
MAX_GLOBS = 100

Path = Annotated[str, Meta(min_length=1)]


@verb("read", reads="path")
async def read(
    use: Use,
    path: Path,
    offset: Annotated[int, Meta(ge=0, description="The first line, counted from 1.")] = 1,
    limit: Annotated[int, Meta(ge=1, description="How many lines.")] | None = None,
) -> Result:
    """Read a text file or an image. Each line starts with its number and a tab, which are not part of the file."""
    data = await _load(use, path)
    if kind := media_type(data):
        return Result(f"{path} is an image ({kind}) of {len(data):,} bytes.", images=(data,))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    elif b"\0" in data[:8192]:
        return Result(f"{path} is a binary file of {len(data):,} bytes.", "error")
    lines = _lines(use.session.authority.secrets.redact, data.removeprefix(codecs.BOM_UTF8))
    first, page, size = max(offset, 1), [], 0
    most, widest, room = (sys.maxsize,) * 3 if use.whole else (PAGE_LINES, MAX_LINE, MAX_PAGE - MAX_LINE)
    last = first - 1
    for last, line in enumerate(lines[first - 1 : first - 1 + (limit or most)], first):
        if line is not None:
            text = line.decode(errors="backslashreplace")
            page.append(f"{last}\t{text[:widest]}{' [line cut]' * (len(text) > widest)}")
            if (size := size + len(page[-1]) + 1) > room:
                break
    more = f"[Lines {first}-{last} of {len(lines):,}. Go on with offset {last + 1}.]" if last < len(lines) else ""
    return Result("\n".join(page) or f"[The file has {counted(len(lines), 'line')}.]", remark=more)


@verb("read", name="list")
async def list_files(use: Use, glob: str = "**") -> Result:
    """List the files below the working folder that match a glob, such as `src/**/*.py`. Ignored files are left out."""
    ran = await (await use.session.box()).run([*_RIPGREP, _NOT_GIT, "--files"], SEARCH_TIMEOUT_S)
    if ran.exit_code > 2:
        return Result(ran.output, "error")
    wanted = matcher(_globs(use, glob) or ("**",))
    paths = sorted(filter(wanted, ran.output.decode(errors="backslashreplace").splitlines()))
    most = len(paths) if use.whole else MAX_LISTED
    more = f"[{most} of {len(paths):,} files. Narrow the glob.]" if len(paths) > most else ""
    return Result("\n".join(paths[:most]) or "No file matches.", remark=more)


@verb("read", reads="path")
async def search(use: Use, pattern: str, path: Path = ".", glob: str | None = None) -> Result:
    """Search file contents with a ripgrep regular expression. Gives `path:line:text`. Ignored files are left out."""
    options = [
        "--line-number",
        "--with-filename",
        f"--max-columns={MAX_SEARCHED}",
        "--max-columns-preview",
        "--messages",
    ]
    globs = (f"--glob={one.rstrip('/')}{inside}" for one in _globs(use, glob or "") for inside in ("", "/**"))
    argv = [*_RIPGREP, *options, *globs, _NOT_GIT, f"--regexp={pattern}", "--", path]
    ran = await (await use.session.box()).run(argv, SEARCH_TIMEOUT_S)
    if ran.exit_code == 1:
        return Result("No match.")
    # Files are searched side by side; sorting by path alone keeps the lines of each in order.
    found = use.session.authority.secrets.redact(ran.output).decode(errors="backslashreplace").split("\n")
    lines = sorted((line.removeprefix("./") for line in found if line), key=lambda line: line.partition(":")[0])
    shown = (line.rstrip("\r")[:MAX_MATCH] + " [line cut]" * (len(line) > MAX_MATCH) for line in lines)
    return Result("\n".join(shown), "error" if ran.exit_code else "ok", dropped=ran.dropped)


@verb("workspace", writes="path")
async def edit(use: Use, path: Path, old: Annotated[str, Meta(min_length=1)], new: str) -> Result:
    """Replace text in a file. `old` must match exactly once, whitespace included; add neighbouring lines if needed."""
    data, line = editing.replace_once(await _load(use, path), old, new)
    await (await use.session.box()).box.write(use.path(path), data)
    return Result(f"Edited {path} at line {line}.")


@verb("workspace", writes="path")
async def write(use: Use, path: Path, content: str) -> Result:
    """Create a file, or replace all of one. Missing folders are made."""
    await (await use.session.box()).box.write(use.path(path), content.encode())
    return Result(f"Wrote {path}.")


def _globs(use: Use, written: str) -> tuple[str, ...]:
    """From the working folder, with one for each choice in braces. None at all stands for every file."""
    globs = [written.removeprefix(f"{use.path('.')}/").removeprefix("./")]
    while len(globs) < MAX_GLOBS and (choice := re.search(r"\{([^{}]*,[^{}]*)\}", globs[0])):
        first = globs.pop(0)
        globs += (first[: choice.start()] + one + first[choice.end() :] for one in choice[1].split(","))
    if globs[0] in ("", ".", "*", "**", "**/*"):
        return ()
    try:
        require_globs(*globs)
    except ValueError as error:
        raise Problem(f"{error}.") from None
    return tuple(globs)


def _lines(redact: Redactor, data: bytes) -> Sequence[bytes | None]:
    """Redacted first, since a secret that has been cut or numbered is not recognised. None lay inside a secret."""
    if not (hidden := redact.originals(data)):
        return data.splitlines()
    lines: list[bytes | None] = []
    for line in redact(data).splitlines():
        markers = MARKER.findall(line.decode(errors="replace"))
        lines += [line, *[None] * sum(hidden.get(marker, "").count("\n") for marker in markers)]
    return lines


async def _load(use: Use, path: str) -> bytes:
    try:
        data = await (await use.session.box()).box.read(use.path(path), MAX_FILE_BYTES + 1)
    except OSError as error:
        raise OSError(error.errno, f"{path}: {error.strerror}.") from None
    if len(data) > MAX_FILE_BYTES:
        raise OSError(0, f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB.")
    return data
