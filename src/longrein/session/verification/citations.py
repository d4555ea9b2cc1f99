"""Holds each citation in a result against what the ledger shows was read, and against its source."""

import copy
from collections.abc import Iterator
from typing import Any

from longrein.core import reports
from longrein.core.errors import Problem
from longrein.core.text import counted, one_line
from longrein.session import sources
from longrein.session.progress import Calls
from longrein.session.sources import Place, Reading, Readings
lazy from longrein.session.session import Session

# Without spaces. A shorter passage could be found anywhere.
MIN_PASSAGE = 8
MAX_CITATIONS = 500


async def of_result(session: Session, result: Any) -> tuple[Any, list[str]]:
    """For verification: the result as `checked` gives it, and what its reader should know of that check."""
    if not session.contract.sources or not (count := len(list(reports.cited(result)))):
        return result, []
    proved = "each passage is in its source and was read by this task. That it supports its claim is the agent's word"
    caveat = f"Checked {counted(count, 'citation')}: {proved}. `longrein report {session.task.id}` prints the report."
    return await checked(session, result), [caveat]


async def checked(session: Session, result: Any) -> Any:
    """The result, with each citation's full path and the time that it was read. A Problem names those that fail."""
    result = copy.deepcopy(result)
    documents: dict[str, list[tuple[str, int]]] = {}
    for citation, place, reading in shown(session, result):
        if place.path not in documents:
            documents[place.path] = await _pieces(session, place)
        if (page := _page_of(reports.comparable(citation["passage"]), documents[place.path])) is None:
            raise Problem(_fails(citation, "the passage is not in that source"))
        citation.pop("page", None)
        citation |= {"source": place.path, "read_at": reports.timestamp(reading.at), "call": reading.call}
        citation |= {"page": page} if page else {}
    return result


def shown(session: Session, result: Any) -> list[tuple[dict[str, Any], Place, Reading]]:
    """Each citation, with the first call of this task that showed its passage."""
    citations, found, failures = list(reports.cited(result)), [], []
    if len(citations) > MAX_CITATIONS:
        raise Problem(f"A result may hold {MAX_CITATIONS} citations.")
    for citation in citations:
        if not isinstance(citation, dict) or not all(isinstance(citation.get(k), str) for k in ("source", "passage")):
            raise Problem("Each citation must be an object with the strings `source` and `passage`.")
        place, passage = sources.document(session, citation["source"]), reports.comparable(citation["passage"])
        if place.why_not or len(passage) < MIN_PASSAGE:
            failures.append(_fails(citation, place.why_not or "the passage is too short to prove anything"))
        elif reading := next(_showing(session, place.path, passage), None):
            found.append((citation, place, reading))
        else:
            failures.append(_fails(citation, "this task has read no such passage in that source"))
    if failures:
        raise Problem(" ".join(failures[:10]) + f" {len(failures) - 10} more fail." * (len(failures) > 10))
    return found


def _showing(session: Session, path: str, passage: str) -> Iterator[Reading]:
    ended = session.view(Calls).ended
    readings = session.view(Readings).of.get(path, ())
    return (reading for reading in readings if passage in reports.comparable(ended[reading.call].text))


async def _pieces(session: Session, place: Place) -> list[tuple[str, int]]:
    return await sources.in_library(
        session,
        lambda library: [(reports.comparable(p.text), p.page) for p in library.passages(place.source, place.path)],
    )


def _page_of(passage: str, pieces: list[tuple[str, int]]) -> int | None:
    at = "".join(text for text, _ in pieces).find(passage)
    for text, page in pieces if at >= 0 else ():
        if (at := at - len(text)) < 0:
            return page
    return None


def _fails(citation: dict[str, Any], why: str) -> str:
    return f'The citation of {one_line(citation["source"], 200)} ("{one_line(citation["passage"], 80)}") fails: {why}.'
