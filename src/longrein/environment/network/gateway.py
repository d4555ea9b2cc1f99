"""Lets a box use a secret without seeing it: the value is added on the way out, and taken out of what comes back."""

from collections.abc import AsyncIterable, AsyncIterator
from functools import partial
from typing import NamedTuple

import h11

from longrein.core.ports import Stream
from longrein.core.redaction import Scrubber
from longrein.core.secrets import Secret
from longrein.environment.network import http
from longrein.environment.network.egress import Denied, Egress

# The first three would have the answer come in a form in which the value cannot be found. The rest ask a server to
# take a request for another than the one that was checked.
_WITHHELD = (
    *(b"accept-encoding", b"range", b"if-range", b"x-http-method-override", b"x-http-method", b"x-method-override"),
    *(b"x-original-url", b"x-rewrite-url", b"x-forwarded-host", b"forwarded"),
)


class Gateway(NamedTuple):
    name: str
    secret: Secret
    value: str

    @property
    def placeholder(self) -> str:
        return f"placeholder-for-{self.name}"

    def variables(self, port: int) -> dict[str, str]:
        url = f"http://127.0.0.1:{port}{self.secret.base_path}"
        return {self.name: self.placeholder, self.secret.url_variable(self.name): url}

    async def serve(self, egress: Egress, stream: Stream) -> None:
        await http.serve(stream, partial(self._handle, egress))

    async def _handle(self, egress: Egress, box: http.Peer, request: h11.Request) -> None:
        method, target = request.method.decode(), request.target.decode()
        url = http.Url.parse(self.secret.url or "")._replace(target=target)
        what = f"{url.host} for {method} {target.partition('?')[0]}"
        if not self.secret.allows(method, target):
            why = f"{self.name} is only for {', '.join(self.secret.allow)} below {self.secret.base_path or '/'}"
            raise Denied(egress.warden.refused(f"connect to {what}", why, None))
        name, _, form = self.secret.header.encode().partition(b": ")
        headers = [
            *(h for h in http.passed_on(request, (*_WITHHELD, name.lower())) if self.placeholder.encode() not in h[1]),
            (name, form.replace(b"{}", self.value.encode())),
            (b"accept-encoding", b"identity"),
        ]
        try:
            async with egress.under(f"secret:{self.name}", what, url.name, url.port, url.scheme, private=True) as line:
                await self._answer(box, *await http.ask(line, request.method, url, headers, box.body()))
        except h11.ProtocolError:
            # Its own message quotes the line that it could not take, which may hold the value.
            raise ConnectionError("the request or its answer is not valid HTTP") from None

    async def _answer(self, box: http.Peer, response: h11.Response, body: AsyncIterable[bytes]) -> None:
        if any(name == b"content-encoding" and value.lower() != b"identity" for name, value in response.headers):
            raise ConnectionError("the host compressed its answer although it was asked not to")
        scrubber = Scrubber(self.value, self.placeholder)

        async def scrubbed() -> AsyncIterator[bytes]:
            async for data in body:
                yield scrubber.feed(data)
            yield scrubber.feed(b"")

        kept = http.passed_on(response, [b"content-length"])
        headers = [(scrubber.whole(name), scrubber.whole(value)) for name, value in kept]
        head = h11.Response(status_code=response.status_code, headers=headers, reason=scrubber.whole(response.reason))
        await box.message(head, scrubbed())
