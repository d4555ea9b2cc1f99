"""The supervisor's end of its private socket."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import msgspec

from longrein.supervisor.connection import NUDGE, READY, Knock


class Door:
    def __init__(self, on_knock: Callable[[Knock], None], on_nudge: Callable[[], None]) -> None:
        self._on_knock, self._on_nudge = on_knock, on_nudge
        self.visitors: set[asyncio.StreamWriter] = set()
        # Once the supervisor is leaving, a knock gets no answer, so that its sender starts the next one.
        self.shut = False

    async def visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            with suppress(ConnectionError, ValueError, asyncio.CancelledError):
                async for line in reader:
                    self.visitors.add(writer)
                    if line == NUDGE:
                        self._on_nudge()
                        continue
                    knock = msgspec.json.decode(line, type=Knock)
                    if self.shut and not knock.stop:
                        return
                    self._on_knock(knock)
                    writer.write(READY)
        finally:
            writer.close()
            # One who only looked whether the supervisor is up does not keep it up.
            if writer in self.visitors:
                self.visitors.remove(writer)
                self._on_knock(Knock())

    def announce(self) -> None:
        """Tells whoever is following a task to look at the store."""
        for writer in self.visitors:
            if not writer.is_closing() and not writer.transport.get_write_buffer_size():
                writer.write(b".")
