"""A full-text index of one folder. It is only a cache: a file is parsed again whenever it has changed."""

import hashlib
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

import apsw
import msgspec

from longrein.environment import locks
from longrein.environment.documents.extraction import Passage
from longrein.environment.documents.parser import Parser

BUSY_TIMEOUT_MS = 30_000
MAX_TERMS = 64
# Change the version with anything that changes what is stored.
_VERSION = 1
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS documents (path TEXT PRIMARY KEY, stamp TEXT NOT NULL, trouble TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, path TEXT, number INTEGER, page INTEGER, text TEXT);
CREATE INDEX IF NOT EXISTS passages_in_order ON passages (path, number);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    name, text, content = '', contentless_delete = 1, tokenize = 'porter unicode61'
);
"""
# Chinese, Japanese and Korean letters.
_UNSPACED = re.compile("([\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f]+)")


class Hit(NamedTuple):
    # Lower is better.
    rank: float
    path: str
    number: int
    passage: Passage


class Index:
    """One thread at a time. Paths are absolute."""

    def __init__(self, caches: Path, folder: str) -> None:
        self._folder = folder
        path = caches / f"{hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]}-{_VERSION}.db"
        self._open = ExitStack()
        self._open.enter_context(locks.held(caches, shared=True))
        path.touch(mode=0o600)
        self._db = self._open.enter_context(closing(apsw.Connection(str(path))))
        self._db.set_busy_timeout(BUSY_TIMEOUT_MS)
        self._db.execute(_SCHEMA).fetchall()

    def refresh(self, path: str, parser: Parser) -> str:
        """Makes sure that the index has the file as it is now. Returns why it has no text, if it has none."""
        try:
            status = os.lstat(path)
            stamp = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            for (trouble,) in self._db.execute(
                "SELECT trouble FROM documents WHERE path = ? AND stamp = ?", (path, stamp)
            ).fetchall():
                return str(trouble)
            parsed = parser.parse(Path(path))
        except OSError as error:
            return str(error.strerror).lower()
        trouble, passages = (parsed, []) if isinstance(parsed, str) else ("", parsed)
        name = _indexed(path.removeprefix(self._folder))
        with self._db:
            # The first statement writes, so that it waits for another task's write and does not fail on it.
            self._db.execute("INSERT OR REPLACE INTO documents VALUES (?, ?, ?)", (path, stamp, trouble))
            self._drop_passages(path)
            for number, passage in enumerate(passages, 1):
                self._db.execute(
                    "INSERT INTO passages (path, number, page, text) VALUES (?, ?, ?, ?);"
                    "INSERT INTO words (rowid, name, text) VALUES (last_insert_rowid(), ?, ?)",
                    (path, number, passage.page, passage.text, name, _indexed(passage.text)),
                )
        return trouble

    def drop_deleted(self) -> None:
        for (path,) in self._db.execute("SELECT path FROM documents").fetchall():
            if not os.path.lexists(str(path)):
                with self._db:
                    self._db.execute("DELETE FROM documents WHERE path = ?", (path,))
                    self._drop_passages(str(path))

    def passages(self, path: str) -> list[Passage]:
        rows = self._db.execute("SELECT text, page FROM passages WHERE path = ? ORDER BY number", (path,))
        return [Passage(*row) for row in rows]

    def search(self, query: str, among: Iterable[str], limit: int) -> list[Hit]:
        """The best passages of these documents, by BM25."""
        if not (terms := _terms(query)):
            return []
        rows = self._db.execute(
            "SELECT bm25(words), path, number, passages.text, page FROM words CROSS JOIN passages ON id = words.rowid "
            "WHERE words MATCH ? AND path IN (SELECT value FROM json_each(?)) ORDER BY 1 LIMIT ?",
            (" OR ".join(f'"{term}"' for term in terms), msgspec.json.encode(list(among)).decode(), limit),
        )
        return [Hit(rank, path, number, Passage(text, page)) for rank, path, number, text, page in rows]

    def close(self) -> None:
        self._open.close()

    def _drop_passages(self, path: str) -> None:
        self._db.execute("DELETE FROM words WHERE rowid IN (SELECT id FROM passages WHERE path = ?)", (path,))
        self._db.execute("DELETE FROM passages WHERE path = ?", (path,))


def _pairs(run: str) -> list[str]:
    return [run[at : at + 2] for at in range(len(run) - 1)]


def _indexed(text: str) -> str:
    """Text written without spaces becomes its letters and each pair of neighbours, which needs no dictionary."""
    if text.isascii():
        return text
    return _UNSPACED.sub(lambda run: " ".join(["", *run[0], *_pairs(run[0]), ""]), unicodedata.normalize("NFKC", text))


def _terms(query: str) -> list[str]:
    """Only words, so nothing in a query is syntax. Neighbours count again as a phrase, which ranks them higher."""
    terms = []
    for part in _UNSPACED.split(unicodedata.normalize("NFKC", query)):
        if _UNSPACED.match(part):
            terms += _pairs(part) or [part]
        else:
            words = re.findall(r"[^\W_]+", part.lower())
            terms += [*words, *map(" ".join, itertools.pairwise(words))]
    return list(dict.fromkeys(terms))[:MAX_TERMS]
