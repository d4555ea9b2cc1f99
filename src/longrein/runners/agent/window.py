"""How much of a model's window a conversation fills, and whether the server read all of it."""

import re

from longrein.core import events as e
from longrein.core.contract import Model
from longrein.core.images import IMAGE_TOKENS
from longrein.providers import prices

BYTES_PER_TOKEN = 4
IMAGE_BYTES = IMAGE_TOKENS * BYTES_PER_TOKEN
# For a model that nobody lists. If it holds less, its provider's overflow errors start each compaction.
ASSUMED_WINDOW = 128_000
# Compaction starts here, which leaves room for a reply.
FULL = 0.8
# The contract and the state may take this much. Past it, there is no room to work in.
MOST_FIXED = 0.7
# No tokeniser fits more than about one of these into a token.
_PIECE = re.compile(r"\w{1,12}")
_SMALLEST_SERVER_WINDOW = 2048


class Gauge:
    """Counts bytes as they are added, and corrects itself by each count that the provider reports."""

    def __init__(self, opened: e.Opened | None = None) -> None:
        self.size = opened.system.size + opened.verbs.size + len(opened.opening.encode()) if opened else 0
        # A count of tokens that what was sent cannot be below.
        self.least = 0
        self._window = opened.window if opened else 0
        self._counted = (0, 0)
        self._first = self._most = 0
        self._varies = False

    @property
    def tokens(self) -> int:
        tokens, size = self._counted
        return tokens + (self.size - size) // BYTES_PER_TOKEN

    def replied(self, reply: e.Replied) -> None:
        reported = reply.usage.input_tokens
        self._first, self._most = self._first or reported, max(self._most, reported)
        self._varies |= reported != self._first
        if self.size / (2 * BYTES_PER_TOKEN) <= reported <= max(self.size, self._window):
            self._counted = reported, self.size
        self.size += sum(map(len, reply.items))

    def sent(self, model: Model, *texts: str) -> None:
        # Only servers for Chat Completions are known to cut a prompt without a word.
        if model.api == "chat":
            self.least += sum(len(_PIECE.findall(text)) for text in texts)

    def truncated_at(self, model: Model, reply: e.Replied) -> int | None:
        """The server's real window, if it reports fewer tokens than it can possibly have been sent."""
        reported, most = reply.usage.input_tokens, self._most
        # Some proxies report a made-up figure, which is small or never changes. A real limit is a power of two.
        at_a_limit = most >= _SMALLEST_SERVER_WINDOW - 1 and 1 in (most.bit_count(), (most + 1).bit_count())
        counts = self._varies and most >= _SMALLEST_SERVER_WINDOW // 2
        if reported < self.least * 0.9 and (model.provider == "ollama" or at_a_limit or counts):
            return max(_SMALLEST_SERVER_WINDOW, 1 << (most - 1).bit_length())
        return None


def of(model: Model, opened: e.Opened) -> int:
    return opened.window or prices.context_tokens(model) or ASSUMED_WINDOW
