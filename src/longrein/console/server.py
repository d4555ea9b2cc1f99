"""Serves the pages, the API and the streams, each behind the same check of access."""

import asyncio
import ipaddress
import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from longrein.client import Client
from longrein.console import api, markup, pages
from longrein.console.access import Access
from longrein.console.operation import Operation
from longrein.console.streams import Streams
from longrein.core.errors import Fault, Problem, StoreFault

# Room for the longest goal, with every character escaped.
MAX_BODY = 2 * 2**20
SHUTDOWN_S = 2
HEADERS = {
    "Content-Security-Policy": f"{markup.POLICY}; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Addresses(NamedTuple):
    url: str
    # Leads to `url`, once.
    single_use: str
    on_loopback: bool


def serve(client: Client, host: str, port: int, names: Sequence[str], started: Callable[[Addresses], None]) -> None:
    """Returns at SIGINT or SIGTERM."""
    asyncio.run(_serve(client, host, port, names, started))


async def _serve(
    client: Client, host: str, port: int, names: Sequence[str], started: Callable[[Addresses], None]
) -> None:
    client.tasks(everywhere=True, limit=1)  # A store that cannot be read is reported here, and not on a page.
    access, streams, stop = Access([host, *names]), Streams(client), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    # No access log: it would hold the token.
    runner = web.AppRunner(_application(client, access, streams), access_log=None, shutdown_timeout=SHUTDOWN_S)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise Problem(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        address, port, *_ = runner.addresses[0]
        bound = ipaddress.ip_address(address)
        name = names[0] if names else "localhost" if bound.is_unspecified else host
        origin = f"http://{f'[{name}]' if ':' in name else name}:{port}"
        started(Addresses(f"{origin}/?token={access.token}", f"{origin}/?ticket={access.ticket}", bound.is_loopback))
        await stop.wait()
    finally:
        streams.closing = True
        await runner.cleanup()


def _application(client: Client, access: Access, streams: Streams) -> web.Application:
    @web.middleware
    async def admit(request: web.Request, handler: Handler) -> web.StreamResponse:
        token = None
        try:
            access.check(request)
            token = access.token
            return await handler(request)
        except web.HTTPError as error:
            kept = {name: error.headers[name] for name in ("Allow", "WWW-Authenticate") if name in error.headers}
            response = _error(request, token, error.status, error.text or error.reason)
            response.headers.update(kept)
            return response
        except (Problem, Fault, StoreFault, OSError) as error:
            return _error(request, token, _status(error), str(error))

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def openapi(_: web.Request) -> web.Response:
        return _json(api.openapi())

    app = web.Application(middlewares=[admit], client_max_size=MAX_BODY)
    app.on_response_prepare.append(add_headers)
    for method, path, operation in api.ROUTES:
        app.router.add_route(method, path, partial(_answer, client, operation))
    for path, operation in pages.PAGES.items():
        app.router.add_get(path, partial(_page, client, access.token, operation))
    app.router.add_get("/api/openapi.json", openapi)
    app.router.add_get("/api/tasks/{id}/events", streams.events)
    app.router.add_get("/api/changes", streams.changes)
    return app


async def _answer(client: Client, operation: Operation, request: web.Request) -> web.Response:
    if request.method == "GET":
        return _json(await _get(client, operation, request))
    try:
        body = msgspec.json.decode(await request.read() or b"{}", type=dict)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Problem(f"The body must be one JSON object: {error}.") from None
    return _json(await asyncio.to_thread(operation.call, client, body | dict(request.match_info)))


async def _page(client: Client, token: str, operation: Operation, request: web.Request) -> web.Response:
    made: pages.Page | pages.File = await _get(client, operation, request)
    if isinstance(made, pages.File):
        saved = {"Content-Disposition": f'attachment; filename="{made.name}"'} if made.name else {}
        return web.Response(body=made.data, content_type=made.type, headers=saved)
    html = await asyncio.to_thread(markup.render, made.template, token, **made.values)
    return web.Response(text=html, content_type="text/html")


async def _get(client: Client, operation: Operation, request: web.Request) -> Any:
    given = {name: value for name, value in request.query.items() if name != "token"} | dict(request.match_info)
    return await asyncio.to_thread(operation.call, client, given, from_text=True)


def _status(error: Exception) -> int:
    if isinstance(error, Problem):
        return 404 if str(error).startswith("There is no task") else 400
    return 409 if isinstance(error, Fault) and error.cause == "conflict" else 503


def _error(request: web.Request, token: str | None, status: int, message: str) -> web.Response:
    if request.path.startswith("/api/"):
        return _json({"error": message}, status)
    html = markup.render("error.html", token, status=status, message=message)
    return web.Response(text=html, content_type="text/html", status=status)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json", status=status)
