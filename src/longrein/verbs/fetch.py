"""One HTTP request, under the same list of hosts as the box."""

from typing import Annotated, Literal
from urllib.parse import quote, urljoin

from msgspec import Meta
lazy import h11

from longrein.core.errors import Problem
from longrein.session.authority import Warden
from longrein.session.verb import Result, Use, verb
lazy from longrein.environment.network import http
lazy from longrein.environment.network.egress import Denied, Egress

MAX_BYTES = 8 * 2**20
MAX_REDIRECTS = 5
SAFE_METHODS = ("GET", "HEAD")


@verb("read", effect_of=lambda arguments: "read" if arguments["method"] in SAFE_METHODS else "external")
async def fetch(
    use: Use,
    url: Annotated[str, Meta(max_length=8000)],
    method: Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"] = "GET",
    body: str = "",
) -> Result:
    """Request a URL of a listed host, and give the status and the answer. Only GET and HEAD need no approval."""
    authority, data = use.session.authority, body.encode()
    if body and method in SAFE_METHODS:
        raise Problem(f"{method} takes no body.")
    egress = Egress(Warden(use.session, can_ask=authority.can_ask), authority.hosts, authority.registries)
    headers = [(b"user-agent", b"longrein"), (b"accept", b"*/*"), (b"accept-encoding", b"identity")]
    if method not in SAFE_METHODS:
        kind = b"application/json" if body.lstrip().startswith(("{", "[")) else b"text/plain; charset=utf-8"
        headers += [
            (b"content-type", kind),
            (b"content-length", b"%d" % len(data)),
            (b"idempotency-key", use.key.encode()),
        ]
    try:
        for _ in range(MAX_REDIRECTS + 1):
            to = http.Url.parse(quote(url, safe="%/:?#[]@!$&'()*+,;="))
            async with egress.open(to.name, to.port, to.scheme) as line:
                response, stream = await http.ask(line, method.encode(), to, headers, http.once(data))
                answer = await http.gathered(stream, MAX_BYTES)
            status, location = response.status_code, dict(response.headers).get(b"location", b"").decode("latin-1")
            # An approval covers one request to one address.
            if not (300 <= status < 400 and location and method in SAFE_METHODS):
                see, cut = f", see {location}" if location else "", ", cut" if len(answer) > MAX_BYTES else ""
                remark = f"[HTTP {status}{see}{cut}]"
                return Result(answer[:MAX_BYTES], "error" if status >= 400 else "ok", remark)
            url = urljoin(url, location)
    except Denied as denied:
        return Result(str(denied), "refused")
    except (ValueError, h11.ProtocolError) as error:
        raise Problem(f"Cannot fetch {url}: {error}.") from None
    raise Problem(f"There were more than {MAX_REDIRECTS} redirects.")
