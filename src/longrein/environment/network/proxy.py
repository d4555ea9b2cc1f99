"""The proxy that a box's programs are pointed at, and the ports that are forwarded into it."""

import asyncio
from functools import partial
from urllib.parse import urlsplit

import h11

from longrein.core.ports import Stream
from longrein.environment.network import http
from longrein.environment.network.egress import Egress


async def serve(egress: Egress, stream: Stream) -> None:
    await http.serve(stream, partial(_handle, egress))


async def forward(egress: Egress, name: str, port: int, stream: Stream) -> None:
    async with egress.open(name, port, "tcp") as line:
        await _splice(stream, line)


async def _handle(egress: Egress, box: http.Peer, request: h11.Request) -> None:
    if request.method == b"CONNECT":
        to = urlsplit(f"//{request.target.decode()}")
        await box.next()
        async with egress.open(to.hostname or "", to.port or 443, "tcp") as line:
            await box.send(h11.Response(status_code=200, headers=[], reason=b"Connection established"))
            if early := box.state.trailing_data[0]:
                await line.write(early)
            await _splice(box.stream, line)
        return
    url = http.Url.parse(request.target.decode())
    async with egress.open(url.name, url.port, url.scheme) as line:
        response, body = await http.ask(line, request.method, url, http.passed_on(request), box.body())
        head = h11.Response(status_code=response.status_code, headers=http.passed_on(response), reason=response.reason)
        await box.message(head, body)


async def _splice(one: Stream, other: Stream) -> None:
    """Passes bytes both ways until both have ended, or one breaks."""

    async def pump(source: Stream, sink: Stream) -> None:
        while data := await source.read():
            await sink.write(data)
        await sink.write(b"")

    pumps = [asyncio.create_task(pump(one, other)), asyncio.create_task(pump(other, one))]
    try:
        await asyncio.gather(*pumps)
    finally:
        for job in pumps:
            job.cancel()
