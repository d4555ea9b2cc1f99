"""HTTP/1.1 over a stream: serving a box's requests, and making one to the outside."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

import h11

from longrein.core.hosts import address_of
from longrein.core.ports import Stream
from longrein.environment.network.egress import Denied, Leased

Headers = list[tuple[bytes, bytes]]
# These describe one connection, and are not passed on to the next.
_HOP_BY_HOP = {
    *(b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"proxy-authenticate"),
    *(b"te", b"trailer", b"upgrade", b"expect", b"host"),
}


class Url(NamedTuple):
    scheme: str
    name: str
    port: int
    # The path and the query.
    target: str

    @classmethod
    def parse(cls, text: str) -> Url:
        """A ValueError unless it is a whole http or https URL."""
        url = urlsplit(text)
        if url.scheme not in ("http", "https") or not url.hostname or url.username is not None:
            raise ValueError("the URL must start with http:// or https://, and hold a host and no login")
        target = (url.path or "/") + f"?{url.query}" * bool(url.query)
        return cls(url.scheme, url.hostname, url.port or (443 if url.scheme == "https" else 80), target)

    @property
    def host(self) -> str:
        return address_of(self.name, self.port).removesuffix(":443" if self.scheme == "https" else ":80")


class Peer:
    """One side of a conversation in HTTP."""

    def __init__(self, stream: Stream, *, serving: bool) -> None:
        self.stream, self.state = stream, h11.Connection(h11.SERVER if serving else h11.CLIENT)

    async def next(self) -> object:
        while (event := self.state.next_event()) is h11.NEED_DATA:
            self.state.receive_data(await self.stream.read())
        return event

    async def body(self) -> AsyncIterator[bytes]:
        if self.state.they_are_waiting_for_100_continue:
            await self.send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self.next(), h11.Data):
            yield bytes(event.data)

    async def send(self, event: h11.Event) -> None:
        if data := self.state.send(event):
            await self.stream.write(data)

    async def message(self, head: h11.Request | h11.Response, body: AsyncIterable[bytes]) -> None:
        await self.send(head)
        async for data in body:
            if data:
                await self.send(h11.Data(data))
        await self.send(h11.EndOfMessage())


async def serve(stream: Stream, handle: Callable[[Peer, h11.Request], Awaitable[None]]) -> None:
    """Hands each request to `handle`. If that fails before it has answered, the box is told why."""
    box = Peer(stream, serving=True)
    try:
        while isinstance(request := await box.next(), h11.Request):
            await handle(box, request)
            if box.state.states != {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
                return
            box.state.start_next_cycle()
    except (OSError, ValueError, h11.ProtocolError) as error:
        status = 403 if isinstance(error, Denied) else 400 if isinstance(error, ValueError) else 502
        text = f"Longrein: {str(error) or 'the host did not answer in time'}\n".encode()
        headers = [("content-type", "text/plain"), ("content-length", str(len(text))), ("connection", "close")]
        with suppress(h11.LocalProtocolError):  # An answer has begun, and can only be cut short.
            head = h11.Response(status_code=status, headers=headers, reason=HTTPStatus(status).phrase)
            await box.message(head, once(text))


async def ask(
    line: Leased, method: bytes, url: Url, headers: Headers, body: AsyncIterable[bytes]
) -> tuple[h11.Response, AsyncIterator[bytes]]:
    """Makes one request, and returns the head of the answer and its body as it arrives."""
    server, via = Peer(line, serving=False), line.line.proxy_headers
    target = url.target if via is None else f"http://{url.host}{url.target}"
    headers = [(b"host", url.host.encode()), *headers, *(via or ()), (b"connection", b"close")]
    await server.message(h11.Request(method=method, target=target, headers=headers), body)
    while isinstance(response := await server.next(), h11.InformationalResponse):
        continue
    if not isinstance(response, h11.Response):
        raise ConnectionError("the host hung up without an answer")
    return response, server.body()


def passed_on(message: h11.Request | h11.Response, without: Iterable[bytes] = ()) -> Headers:
    # With both ways to say where a body ends, two programs could disagree on it.
    chunked = any(name == b"transfer-encoding" for name, _ in message.headers)
    dropped = _HOP_BY_HOP.union(without, [b"content-length"] * chunked)
    return [(name, value) for name, value in message.headers.raw_items() if name.lower() not in dropped]


async def once(data: bytes) -> AsyncIterator[bytes]:
    yield data


async def gathered(body: AsyncIterable[bytes], most: int) -> bytes:
    """The body, or a little more than `most` bytes of it."""
    data = bytearray()
    async for chunk in body:
        data += chunk
        if len(data) > most:
            break
    return bytes(data)
