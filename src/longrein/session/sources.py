"""The folders of documents that a task holds a lease on, and what it has read in them."""

import asyncio
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from longrein.core import events as e
lazy from longrein.environment.documents.library import Library
lazy from longrein.session.session import Session


class Reading(NamedTuple):
    call: str
    at: float


class Readings:
    """Each time that text of a document was shown, by its path."""

    def __init__(self) -> None:
        self.of: dict[str, list[Reading]] = {}

    def apply(self, entry: e.Entry) -> None:
        if isinstance(event := entry.event, e.Consulted):
            for path in event.documents:
                self.of.setdefault(path, []).append(Reading(event.call, entry.at))


class Place(NamedTuple):
    path: str
    # The leased folder that holds it, or else why there is none.
    source: str = ""
    why_not: str = ""


def lapsed(session: Session, source: str) -> str | None:
    return session.authority.warden.lapsed(f"source:{source}")


def locate(session: Session, written: str) -> Place:
    """A path as the model wrote it: absolute, or from one of the sources, or from the working folder."""
    sources, snapshot = session.contract.sources, session.contract.snapshot
    starts = (*sources, os.path.join(snapshot.root, snapshot.folder))
    paths = [os.path.normpath(os.path.join(start, written.replace("\0", ""))) for start in starts]
    inside = [Place(path, source) for path in paths for source in sources if Path(path).is_relative_to(source)]
    if not inside:
        return Place(paths[0], why_not="it is outside the folders that this task holds a lease on")
    path = next((place.path for place in inside if os.path.lexists(place.path)), inside[0].path)
    holders = [place._replace(why_not=lapsed(session, place.source) or "") for place in inside if place.path == path]
    return min(holders, key=lambda place: (place.why_not, -len(place.source)))


def document(session: Session, written: str) -> Place:
    place = locate(session, written)
    return place._replace(why_not=place.why_not or _library(session).why_not(place.source, place.path) or "")


async def in_library[T](session: Session, work: Callable[[Library], T]) -> T:
    library = _library(session)
    try:
        return await asyncio.to_thread(work, library)
    finally:
        library.abandoned.set()


def _library(session: Session) -> Library:
    contract, objects, places = session.contract, session.objects, session.services.places
    scope, root, tree = contract.scope, contract.snapshot.root, contract.snapshot.tree
    own = tuple(f"{os.path.realpath(folder)}/" for folder in places)

    def withheld(source: str, path: str) -> bool:
        if path.startswith(own) or scope.hidden(path.removeprefix(f"{source}/")):
            return True
        if not path.startswith(f"{root}/"):
            return False
        # What git ignores stays unseen here too, unless the source itself is an ignored folder.
        inside, chosen = path.removeprefix(f"{root}/"), source.removeprefix(f"{root}/")
        ignored = not objects.find(tree, inside.rstrip("/")) and (chosen == source or objects.find(tree, chosen))
        return scope.hidden(inside) or bool(ignored)

    return Library(places.made("documents"), withheld)
