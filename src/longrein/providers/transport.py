"""Sends one request to a model and reads its stream. Nothing of a reply is returned until it is whole."""

import asyncio
import urllib.request
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec

from longrein.core import images
from longrein.core.contract import Model
from longrein.core.events import Replied
from longrein.core.hosts import LOOPBACK
from longrein.core.ports import Api, VerbSchema
from longrein.providers import APIS, prices
from longrein.providers.failures import Failure, classify, error_in

# The longest real reply, with every token in a chunk of its own, is about 40 MB.
MAX_STREAM_BYTES = 128 * 2**20
MAX_ERROR_BYTES = 2**16
BYTES_PER_TOKEN = 4

_decode = msgspec.json.Decoder(dict).decode


class Transport:
    def __init__(self) -> None:
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def complete(
        self, model: Model, key: str, system: str, verbs: Sequence[VerbSchema], items: Sequence[Any], idle_s: float
    ) -> Replied | Failure:
        api = APIS[model.api]
        body = msgspec.json.encode(api.request(model, system, verbs, items) | model.config.request)
        try:
            reply = await self._post(api, model.base_url + api.PATH, key, body, idle_s)
        except TimeoutError:
            return Failure("passing", f"{model.base_url} sent nothing for {idle_s:g} s")
        except (aiohttp.ClientError, OSError) as error:
            return Failure("passing", f"cannot reach {model.base_url}: {error or type(error).__name__}")
        if isinstance(reply, Failure):
            return reply._replace(message=reply.message.replace(key, "[key]")) if key else reply
        usage = reply.usage
        if not usage.input_tokens:  # Some servers never report usage, and the budget must still run down.
            sent, received = images.tokens_in(body, BYTES_PER_TOKEN), sum(len(item) for item in reply.items)
            usage = msgspec.structs.replace(usage, input_tokens=sent, output_tokens=received // BYTES_PER_TOKEN)
        return msgspec.structs.replace(reply, usage=msgspec.structs.replace(usage, usd=prices.cost(model, usage)))

    def post(
        self, url: str, body: bytes, headers: Mapping[str, str]
    ) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        # A redirect would carry the key to another address.
        return self._http.post(url, data=body, headers=headers, allow_redirects=False, proxy=_proxy(url))

    async def close(self) -> None:
        await self._http.close()

    async def _post(self, api: Api, url: str, key: str, body: bytes, idle_s: float) -> Replied | Failure:
        headers = {"content-type": "application/json", "accept": "text/event-stream", **api.headers(key)}
        chunks: list[dict[str, Any]] = []
        async with (
            asyncio.timeout(idle_s) as idle,
            self.post(url, body, headers) as response,
        ):
            if response.status != 200 or response.content_type in ("application/json", "text/html"):
                status = 400 if response.status == 200 else response.status
                return classify(status, await response.content.read(MAX_ERROR_BYTES), response.headers)
            rest = b""
            async for data in response.content.iter_any():
                if response.content.total_bytes > MAX_STREAM_BYTES:
                    return Failure("rejected", f"the reply is larger than {MAX_STREAM_BYTES // 2**20} MB")
                *lines, rest = (rest + data).split(b"\n")
                if fresh := parse(lines):
                    chunks += fresh
                    idle.reschedule(asyncio.get_running_loop().time() + idle_s)
        return conclude(api, chunks + parse([rest]))


def parse(lines: Iterable[bytes]) -> list[dict[str, Any]]:
    """The chunks among the lines of an event stream. Comments and pings are not progress, and are left out."""
    chunks: list[dict[str, Any]] = []
    for line in lines:
        if line.startswith(b"data:") and line[5:].strip() == b"[DONE]":
            chunks.append({"type": "done"})
        elif line.startswith(b"data:") and line[5:].strip():
            try:
                chunks.append(_decode(line[5:]))
            except msgspec.DecodeError:
                chunks.append({"error": {"message": "the stream holds a line that is not JSON"}})
    return [chunk for chunk in chunks if chunk.get("type") not in ("ping", "keepalive")]


def conclude(api: Api, chunks: list[dict[str, Any]]) -> Replied | Failure:
    try:
        if error := next(filter(None, map(error_in, chunks)), None):
            return classify(200, msgspec.json.encode({"error": error}), {})
        return api.decode(chunks) or Failure("passing", "the reply broke off")
    except (KeyError, TypeError, AttributeError) as error:
        return Failure("rejected", f"the reply is not in this API's format ({error!r})")


@cache
def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    local = parts.hostname in LOOPBACK
    return None if local or urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get(parts.scheme)
