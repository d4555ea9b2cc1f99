"""A long-lived process in a box, spoken to one line at a time."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from longrein.core.errors import Fault
from longrein.core.ports import Box

# What a process may have sent that nobody has read yet. The largest honest line is an image or a whole file.
MAX_UNREAD_BYTES = 64 * 2**20
LAST_WORDS_BYTES = 2000


class Lines:
    def __init__(
        self,
        box: Box,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        on_errors: Callable[[bytes], None] | None = None,
    ) -> None:
        self.exit_code: int | None = None
        self._unread, self._searched, self._errors = bytearray(), 0, b""
        self._news = asyncio.Event()
        self._process = box.spawn(argv, self._heard, on_errors=on_errors or self._complained, env=env)
        self._running = asyncio.ensure_future(self._wait())

    @property
    def ended(self) -> bool:
        return self._running.done()

    @property
    def last_words(self) -> str:
        """The end of its standard error, which usually says why it stopped."""
        return self._errors.decode(errors="replace").strip()

    async def send(self, line: bytes) -> None:
        self._process.write(line + b"\n")

    async def receive(self) -> bytes | None:
        """The next line, or None once the process has ended."""
        while (end := self._unread.find(b"\n", self._searched)) < 0:
            if self.ended:
                return None
            self._searched = len(self._unread)
            self._news.clear()
            await self._news.wait()
        line, self._searched = bytes(self._unread[:end]), 0
        del self._unread[: end + 1]
        return line

    async def close(self, grace_s: float = 0) -> None:
        """Ends its input, and kills it if it has not exited by itself in time."""
        self._process.write(b"")
        await asyncio.wait([self._running], timeout=grace_s)
        self._process.kill()
        await asyncio.wait([self._running])

    async def _wait(self) -> None:
        with suppress(Fault):  # The box stopped, and took the process with it.
            self.exit_code = await self._process.wait()
        self._news.set()

    def _heard(self, data: bytes) -> None:
        if len(self._unread) > MAX_UNREAD_BYTES:
            self._errors = f"It was stopped for sending more than {MAX_UNREAD_BYTES // 2**20} MB at once.".encode()
            self._process.kill()
            return
        self._unread += data
        self._news.set()

    def _complained(self, data: bytes) -> None:
        self._errors = (self._errors + data)[-LAST_WORDS_BYTES:]
