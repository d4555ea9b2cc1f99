"""The documents that one task may read. Every method blocks."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from longrein.core.errors import Problem
from longrein.environment.documents.extraction import FORMATS, Passage
from longrein.environment.documents.index import Hit, Index
from longrein.environment.documents.parser import Parser

MAX_DOCUMENTS = 50_000
MAX_FILES_SEEN = 1_000_000
_SKIPPED = ("node_modules", "__pycache__", "site-packages")


class Library:
    """`withheld` is asked about each file and folder, given the source that it lies in. A folder ends in `/`."""

    def __init__(self, caches: Path, withheld: Callable[[str, str], bool]) -> None:
        self._caches, self._withheld = caches, withheld
        # Set when the caller has gone, since a thread cannot be cancelled.
        self.abandoned = threading.Event()

    def documents(self, source: str) -> list[str]:
        found = []
        for seen, path in enumerate(self._files(source)):
            if self.why_not(source, path) is None:
                found.append(path)
            if len(found) > MAX_DOCUMENTS or seen > MAX_FILES_SEEN:
                raise Problem(f"{source} holds more than {MAX_DOCUMENTS:,} documents, or too many other files.")
        return found

    def why_not(self, source: str, path: str) -> str | None:
        """Why a path inside a source is none of its documents."""
        if os.path.splitext(path)[1].lower() not in FORMATS:
            return f"it is not a document ({', '.join(FORMATS)})"
        if any(map(_skipped, Path(path).relative_to(source).parts)) or self._withheld(source, path):
            return "it is hidden from this task"
        return None if os.path.realpath(path) == path else "it is a link"

    def passages(self, source: str, path: str) -> list[Passage]:
        with closing(Index(self._caches, source)) as index, closing(Parser()) as parser:
            if trouble := index.refresh(path, parser):
                raise Problem(f"{path} cannot be read: {trouble}.")
            return index.passages(path)

    def search(self, sources: Sequence[str], query: str, limit: int) -> tuple[list[Hit], dict[str, str]]:
        """The best passages, and why each document that could not be searched could not."""
        hits: dict[tuple[str, int], Hit] = {}
        troubles: dict[str, str] = {}
        for source in sources:
            with closing(Index(self._caches, source)) as index, closing(Parser()) as parser:
                index.drop_deleted()
                found = {
                    path: index.refresh(path, parser) for path in self.documents(source) if not self.abandoned.is_set()
                }
                troubles |= {path: trouble for path, trouble in found.items() if trouble}
                hits |= {(hit.path, hit.number): hit for hit in index.search(query, found.keys() - troubles, limit)}
        return sorted(hits.values(), key=lambda hit: hit.rank)[:limit], troubles

    def _files(self, source: str) -> Iterator[str]:
        if not os.path.isdir(source):
            raise Problem(f"The source {source} is not a folder any more.")
        for folder, below, names in os.walk(source):
            below[:] = sorted(
                name for name in below if not (_skipped(name) or self._withheld(source, f"{folder}/{name}/"))
            )
            yield from (os.path.join(folder, name) for name in sorted(names))


def _skipped(name: str) -> bool:
    """Also a name that is not UTF-8 or holds a control character, since no citation could name it."""
    return name.startswith(".") or name in _SKIPPED or any(c < " " or "\udc80" <= c <= "\udcff" for c in name)
