"""Sends one request to a model and reads its stream. Nothing of a reply is returned until it is whole."""

import asyncio
import urllib.request
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohttp
import msgspec

from longrein.core import images
from longrein.core.contract import Model
from longrein.core.events import Replied, Usage
from longrein.core.hosts import LOOPBACK
from longrein.core.ports import VerbSchema
from longrein.core.redaction import MIN_SECRET
from longrein.providers import APIS, prices
from longrein.providers.failures import Failure, classify, error_in

# The longest real reply, with every token in a chunk of its own, is about 40 MB.
MAX_STREAM_BYTES = 128 * 2**20
MAX_ERROR_BYTES = 2**16
BYTES_PER_TOKEN = 4
STAND_IN = "[key]"

_decode = msgspec.json.Decoder(dict).decode


class Answer(NamedTuple):
    """What a provider sent, to its end."""

    status: int
    kind: str
    body: bytes
    headers: Mapping[str, str] = {}
    chunks: Sequence[dict[str, Any]] = ()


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
        body = msgspec.json.encode(APIS[model.api].request(model, system, verbs, items) | model.config.request)
        answer = await self.exchange(model, key, body, {"accept": "text/event-stream"}, idle_s)
        reply = without_key(key, answer if isinstance(answer, Failure) else conclude(model, answer))
        return reply if isinstance(reply, Failure) else metered(model, reply, body, sum(map(len, reply.items)))

    async def exchange(
        self, model: Model, key: str, body: bytes, headers: Mapping[str, str], idle_s: float
    ) -> Answer | Failure:
        api, data, parsed = APIS[model.api], bytearray(), 0
        url, headers = model.base_url + api.PATH, {"content-type": "application/json", **headers, **api.headers(key)}
        chunks: list[dict[str, Any]] = []
        try:
            async with (
                asyncio.timeout(idle_s) as idle,
                # A redirect would carry the key to another address.
                self._http.post(url, data=body, headers=headers, allow_redirects=False, proxy=_proxy(url)) as response,
            ):
                async for piece in response.content.iter_any():
                    data += piece
                    if len(data) > MAX_STREAM_BYTES:
                        return Failure("rejected", f"the reply is larger than {MAX_STREAM_BYTES // 2**20} MB")
                    if end := data.rfind(b"\n", len(data) - len(piece)) + 1:
                        fresh, parsed = parse(data[parsed:end]), end
                        if fresh:
                            chunks += fresh
                            idle.reschedule(asyncio.get_running_loop().time() + idle_s)
        except TimeoutError:
            return Failure("passing", f"{model.base_url} sent nothing for {idle_s:g} s")
        except (aiohttp.ClientError, OSError) as error:
            if {"type": "done"} not in chunks[-1:]:  # After that, a rough close has lost nothing.
                return Failure("passing", f"cannot reach {model.base_url}: {error or type(error).__name__}")
        chunks += parse(data[parsed:])
        return Answer(response.status, response.content_type, bytes(data), response.headers, chunks)

    async def close(self) -> None:
        await self._http.close()


def metered(model: Model, reply: Replied, sent: bytes, received: int) -> Replied:
    """With its cost. Some servers never report usage, and the budget must still run down."""
    usage = reply.usage
    if not usage.input_tokens:
        usage = Usage(images.tokens_in(sent, BYTES_PER_TOKEN), received // BYTES_PER_TOKEN)
    return msgspec.structs.replace(reply, usage=msgspec.structs.replace(usage, usd=prices.cost(model, usage)))


def without_key(key: str, reply: Replied | Failure) -> Replied | Failure:
    """An error often quotes the key. A call is never rewritten: there, the key is a stand-in and an ordinary word."""
    if len(key) < MIN_SECRET:
        return reply
    if isinstance(reply, Failure):
        return reply._replace(message=reply.message.replace(key, STAND_IN))
    if key not in reply.text or any(key in call.arguments for call in reply.calls):
        return reply
    return msgspec.json.decode(msgspec.json.encode(reply).replace(key.encode(), STAND_IN.encode()), type=Replied)


def parse(lines: bytes | bytearray) -> list[dict[str, Any]]:
    """The chunks among the lines of an event stream. Comments and pings are not progress, and are left out."""
    chunks: list[dict[str, Any]] = []
    for line in lines.split(b"\n"):
        if line.startswith(b"data:") and line[5:].strip() == b"[DONE]":
            chunks.append({"type": "done"})
        elif line.startswith(b"data:") and line[5:].strip():
            try:
                chunks.append(_decode(line[5:]))
            except msgspec.DecodeError:
                chunks.append({"error": {"message": "the stream holds a line that is not JSON"}})
    return [chunk for chunk in chunks if chunk.get("type") not in ("ping", "keepalive")]


def conclude(model: Model, answer: Answer) -> Replied | Failure:
    if answer.status != 200 or answer.kind in ("application/json", "text/html"):
        status = 400 if answer.status == 200 else answer.status
        return classify(status, answer.body[:MAX_ERROR_BYTES], answer.headers)
    try:
        if error := next(filter(None, map(error_in, answer.chunks)), None):
            return classify(200, msgspec.json.encode({"error": error}), {})
        return APIS[model.api].decode(answer.chunks) or Failure("passing", "the reply broke off")
    except (KeyError, TypeError, AttributeError) as error:
        return Failure("rejected", f"the reply is not in this API's format ({error!r})")


@cache
def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    local = parts.hostname in LOOPBACK
    return None if local or urllib.request.proxy_bypass(parts.netloc) else urllib.request.getproxies().get(parts.scheme)
