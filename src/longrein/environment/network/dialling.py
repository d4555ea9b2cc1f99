"""Makes a connection from this machine: to an address that was checked, or through the user's own proxy."""

import asyncio
import base64
import socket
import ssl
import urllib.request
from functools import cache
from urllib.parse import SplitResult, unquote, urlsplit

from longrein.core.hosts import LOOPBACK, address_of, is_public

CONNECT_TIMEOUT_S = 30
CHUNK = 1 << 16


class Refusal(Exception):
    """What was asked for is not on the list. Its text completes "because …"."""


class Line:
    """A connection to the outside."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer
        # Set if the other end is a proxy that takes whole URLs: the headers that it wants with each.
        self.proxy_headers: list[tuple[bytes, bytes]] | None = None

    async def read(self) -> bytes:
        return await self.reader.read(CHUNK)

    async def write(self, data: bytes) -> None:
        if data:
            self.writer.write(data)
            await self.writer.drain()
        elif self.writer.can_write_eof():
            self.writer.write_eof()

    def close(self) -> None:
        self.writer.transport.abort()


async def dial(name: str, port: int, scheme: str, *, private: bool) -> Line:
    """`scheme` is `http` or `https` for a request of our own, and `tcp` for bytes that we only pass on."""
    upstream = _upstream(name, port, scheme)
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        if upstream:
            secure = upstream.scheme == "https"
            opening = asyncio.open_connection(
                upstream.hostname, upstream.port or (443 if secure else 80), ssl=_tls() if secure else None
            )
            line = Line(*await opening)
        else:
            line = await _direct(name, port, private)
        # So that what was written has left by the time that the line is closed.
        line.writer.transport.set_write_buffer_limits(0 if not upstream or upstream.scheme == "http" else None)
        try:
            if upstream and scheme == "http":
                line.proxy_headers = _login(upstream)
            elif upstream:
                await _tunnel(line, address_of(name, port), upstream)
            if scheme == "https":
                await line.writer.start_tls(_tls(), server_hostname=name)
        except BaseException:
            line.close()
            raise
        return line


async def _direct(name: str, port: int, private: bool) -> Line:
    """The name is resolved once, so that what is dialled is what was checked."""
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    *others, last = addresses = [str(entry[4][0]) for entry in found]
    if not private and not all(map(is_public, addresses)):
        raise Refusal(f"{name} leads to a private address, and is not listed as `private:{address_of(name, port)}`")
    for address in others:
        try:
            return Line(*await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_TIMEOUT_S / 6))
        except OSError:
            continue
    return Line(*await asyncio.open_connection(last, port))


def _upstream(name: str, port: int, scheme: str) -> SplitResult | None:
    if name in LOOPBACK or urllib.request.proxy_bypass(address_of(name, port)):
        return None
    url = urllib.request.getproxies().get("http" if scheme == "http" else "https")
    return urlsplit(url if "://" in url else f"http://{url}") if url else None


def _login(upstream: SplitResult) -> list[tuple[bytes, bytes]]:
    login = f"{unquote(upstream.username or '')}:{unquote(upstream.password or '')}".encode()
    return [(b"proxy-authorization", b"Basic " + base64.b64encode(login))] if upstream.username else []


async def _tunnel(line: Line, address: str, upstream: SplitResult) -> None:
    login = b"".join(b"%s: %s\r\n" % header for header in _login(upstream))
    await line.write(f"CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n".encode() + login + b"\r\n")
    try:
        status = (await line.reader.readuntil(b"\r\n\r\n")).splitlines()[0].decode("latin-1").partition(" ")[2]
    except asyncio.IncompleteReadError, asyncio.LimitOverrunError:
        status = "nothing that makes sense"
    if not status.startswith("2"):
        raise ConnectionError(f"this machine's proxy answered {status}")


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
