"""Server-sent events. They watch the store, so they see the work of any supervisor, and keep none awake."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
from aiohttp import web

from longrein.client import Client
from longrein.client.reading import overview, timeline
from longrein.core.errors import Problem

POLL_S = 0.04
# Proxies cut a connection that stays silent.
KEEP_ALIVE_S = 10


class Streams:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.closing = False

    async def events(self, request: web.Request) -> web.StreamResponse:
        store, id = self._client.store, self._client.get(request.match_info["id"]).id
        after = request.headers.get("Last-Event-ID") or request.query.get("after", "0")
        if not (after.isdecimal() and len(after) < 10):
            raise Problem("`after` and Last-Event-ID must be the number of an event.")
        task = store.get(id)
        if task.ended and int(after) >= task.seq:
            return web.Response(status=204)  # The one answer at which a browser stops reconnecting.

        def messages(seen: int) -> Iterator[bytes | None]:
            while True:
                ended = store.get(id).ended
                for link in store.links(id, seen):
                    seen = link.seq
                    yield b"id: %d\ndata: %s\n\n" % (
                        seen,
                        msgspec.json.encode(timeline.as_json(store, link, full=False)),
                    )
                if ended:
                    return
                yield None

        return await self._send(request, messages(int(after)))

    async def changes(self, request: web.Request) -> web.StreamResponse:
        root = self._client.get(request.query["task"]).root if "task" in request.query else None

        def messages(last: object = None) -> Iterator[bytes | None]:
            while True:
                if (now := overview.progress(self._client.store, root)) != last:
                    last = now
                    yield b"data: changed\n\n"
                yield None

        return await self._send(request, messages())

    async def _send(self, request: web.Request, messages: Iterator[bytes | None]) -> web.StreamResponse:
        """None among the messages means that there is nothing more just now."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
        await response.prepare(request)
        wrote_at = time.monotonic()
        with suppress(ConnectionError):
            for message in messages:
                if self.closing or not request.transport:
                    break
                if message or time.monotonic() - wrote_at > KEEP_ALIVE_S:
                    await response.write(message or b":\n\n")
                    wrote_at = time.monotonic()
                await asyncio.sleep(0 if message else POLL_S)
        return response
