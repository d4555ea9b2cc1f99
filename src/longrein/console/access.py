"""Who may talk to the console.

There is no cookie: a browser would send it to every other port of the host, and on behalf of any page.
The token travels in each link's query, or in the Authorization header.
"""

import secrets
from collections.abc import Iterable

from aiohttp import web

from longrein.core.hosts import LOOPBACK

NO_TOKEN = "This needs the console's token. Open the address that `longrein console` printed; it is new at each start."


class Access:
    def __init__(self, names: Iterable[str]) -> None:
        self.token = secrets.token_urlsafe(24)
        # A browser is opened with this, because other users of the machine can read its command line.
        self.ticket: str | None = secrets.token_urlsafe(24)
        self._names = {name.lower().strip("[]") for name in (*LOOPBACK, *names)}

    def check(self, request: web.Request) -> None:
        """Raises the response for a request that may not go on."""
        host = request.headers.get("Host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if name not in self._names:
            raise web.HTTPForbidden(text="The console does not answer to this host name; `--name` adds one.")
        if request.headers.get("Origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="The console takes no request from another origin.")
        if self.ticket and _same(request.query.get("ticket", ""), self.ticket):
            self.ticket = None
            raise web.HTTPSeeOther(f"/?token={self.token}")
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        if not _same(bearer if scheme.lower() == "bearer" else request.query.get("token", ""), self.token):
            raise web.HTTPUnauthorized(text=NO_TOKEN, headers={"WWW-Authenticate": "Bearer"})


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
