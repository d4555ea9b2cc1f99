"""Searching and reading leased folders of documents, and writing a report back to one."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from longrein.core import events as e
from longrein.core import reports
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.core.scope import matcher
from longrein.core.text import counted, some
from longrein.session import sources
from longrein.session.progress import Calls
from longrein.session.session import Session
from longrein.session.verb import Result, Use, Verb, refusal, verb
from longrein.session.verification import citations

MAX_LISTED = 200
# The first search of a folder parses all of it. What is done by then is kept for the next try.
INDEXING_TIMEOUT_S = 1800

Text = Annotated[str, Meta(pattern=r"\S", max_length=1000)]
# With their headings, this many passages fit in one result.
Count = Annotated[int, Meta(ge=1, le=16)]


@verb("read", timeout_s=INDEXING_TIMEOUT_S)
async def search_sources(use: Use, query: Text, limit: Count = 6) -> Result:
    """Find the passages that best match some words, in all your sources. It matches words, not meanings: use the
    documents' own language and terms."""
    if isinstance(leased := _leased(use), Result):
        return leased
    hits, troubles = await sources.in_library(use.session, lambda library: library.search(leased, query, limit))
    if isinstance(still := _leased(use), Result):
        return still
    hits = [hit for hit in hits if any(Path(hit.path).is_relative_to(source) for source in still)]
    found = (
        f"## {hit.path}, passage {hit.number}{_pages([hit.passage.page])}\n{hit.passage.text.strip()}" for hit in hits
    )
    unread = some([f"{path} ({trouble})" for path, trouble in troubles.items()], 3)
    consulted = e.Consulted(use.call, tuple(dict.fromkeys(hit.path for hit in hits)))
    return Result(
        "\n\n".join(found) or "No passage matches.", remark=unread and f"[Not searched: {unread}.]", events=(consulted,)
    )


@verb("read")
async def read_source(
    use: Use, path: Text, offset: Annotated[int, Meta(ge=0, description="The first passage.")] = 1, limit: Count = 6
) -> Result:
    """Read a document in your sources, some passages at a time."""
    place = sources.document(use.session, path)
    if place.why_not:
        return refusal(use.call, f"read {place.path}", place.why_not)
    passages = await sources.in_library(use.session, lambda library: library.passages(place.source, place.path))
    first = max(offset, 1)
    if not (part := passages[first - 1 : first - 1 + limit]):
        return Result(f"{place.path} has {counted(len(passages), 'passage')}.")
    heading = f"## {place.path}, passages {first}-{first + len(part) - 1} of {len(passages)}"
    text = "".join(passage.text for passage in part)
    consulted = e.Consulted(use.call, (place.path,))
    return Result(f"{heading}{_pages([passage.page for passage in part])}\n{text}", events=(consulted,))


@verb("read")
async def list_sources(use: Use, glob: str = "**") -> Result:
    """List the documents in your sources that match a glob, such as `*.pdf`."""
    if isinstance(leased := _leased(use), Result):
        return leased
    wanted = matcher((glob or "**",), any_case=True)
    found = await sources.in_library(use.session, lambda library: {s: library.documents(s) for s in leased})
    paths = [
        path for source in found for path in found[source] if wanted(os.path.relpath(path, source)) or wanted(path[1:])
    ]
    more = f"[{MAX_LISTED} of {len(paths):,} documents. Narrow the glob.]" if len(paths) > MAX_LISTED else ""
    return Result("\n".join(paths[:MAX_LISTED]) or "No document matches.", remark=more)


async def _saved(use: Use, path: str, report: reports.Report) -> Result | None:
    place = sources.locate(use.session, path)
    if place.why_not or not os.path.isfile(place.path):
        return None
    same = Path(place.path).read_bytes() == await _rendered(use.session, report)
    return Result(f"Saved {place.path}.") if same else None


@verb("external", name="save_report", look_up=_saved)
async def _save_report(use: Use, path: Text, report: reports.Report) -> Result:
    """Write your report to a new `.md` file in one of your sources. Only if the task asks for that."""
    content, place = await _rendered(use.session, report), _destination(use.session, path)
    if place.why_not:
        return refusal(use.call, f"write {place.path}", place.why_not)
    with open(place.path, "xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return await _saved(use, path, report) or Result(f"{place.path} does not hold what was written.", "error")


async def provide(session: Session) -> list[Verb]:
    def parse(given: dict[str, Any]) -> dict[str, Any]:
        """Nobody is asked to approve what cannot be done."""
        arguments = _save_report.parse(given)
        place = _destination(session, arguments["path"])
        # A call that was interrupted may have made the file itself, and is looked up.
        if place.why_not or (os.path.lexists(place.path) and not _was_started(session)):
            raise Problem(f"The report cannot be saved there, because {place.why_not or 'a file of that name exists'}.")
        citations.shown(session, given["report"])
        return arguments

    # What Longrein adds to a citation is not for the model to give.
    schema = msgspec.structs.replace(_save_report.schema, parameters=dict(_save_report.schema.parameters))
    report = {"type": "object", "description": "The same as the `result` of `finish`."}
    schema.parameters["properties"] = schema.parameters["properties"] | {"report": report}
    return [dataclasses.replace(_save_report, schema=schema, parse=parse)]


def _was_started(session: Session) -> bool:
    calls = session.view(Calls)
    return bool(calls.starts.keys() - calls.ended.keys())


def _leased(use: Use) -> Sequence[str] | Result:
    lapses = {source: sources.lapsed(use.session, source) for source in use.session.contract.sources}
    leased = [source for source, why in lapses.items() if not why]
    return leased or refusal(use.call, "read the sources", "; ".join(map(str, lapses.values())) or "this task has none")


def _destination(session: Session, written: str) -> sources.Place:
    place = sources.document(session, written)
    if Path(place.path).is_relative_to(session.contract.snapshot.root):
        return place._replace(why_not="it is in the user's project, which no task touches")
    if not place.path.endswith(".md") or not os.path.isdir(os.path.dirname(place.path)):
        return place._replace(why_not=place.why_not or "it is no `.md` file in a folder that exists")
    return place


async def _rendered(session: Session, report: reports.Report) -> bytes:
    if not report.claims or not all(claim.citations for claim in report.claims):
        raise Problem("A report needs claims, and each claim a citation.")
    checked = await citations.checked(session, msgspec.json.decode(msgspec.json.encode(report)))
    return reports.markdown(session.task.title, convert(checked, reports.Report, "The report")).encode()


def _pages(pages: list[int]) -> str:
    return f", page {'-'.join(map(str, dict.fromkeys((pages[0], pages[-1]))))}" if pages[0] else ""
