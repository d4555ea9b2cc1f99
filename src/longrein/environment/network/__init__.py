"""A box's only way out: the proxy, forwarded ports, and a gateway for each secret."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from longrein.core import hosts
from longrein.core.errors import Fault
from longrein.core.ports import Box, Stream
from longrein.environment.network import proxy
from longrein.environment.network.egress import Denied, Egress
from longrein.environment.network.gateway import Gateway

__all__ = ["Egress", "connect"]

# A box has no right to listen on a lower one.
FIRST_FREE_PORT = 1024
# Above the 300 that curl can open, and below what the executor can hold.
MAX_CONNECTIONS = 512


async def connect(box: Box, egress: Egress, gateways: Sequence[Gateway] = ()) -> None:
    """Opens the ports in the box, and tells its programs where they are."""
    room = asyncio.Semaphore(MAX_CONNECTIONS)

    async def limited(serve: Callable[[Stream], Awaitable[None]], stream: Stream) -> None:
        # Clients keep idle connections for as long as they like, so one that waited for room could wait for ever.
        if room.locked():
            why = f"the box has {MAX_CONNECTIONS} open, which is the limit"
            raise Denied(egress.warden.refused("open another connection", why, None))
        async with room:
            await serve(stream)

    async def listen(port: int, serve: Callable[[Stream], Awaitable[None]]) -> int:
        return await box.listen(port, partial(limited, serve))

    local = [(host.name, port) for _, host in egress.listed if host.name in hosts.LOOPBACK for port in host.ports]
    forwarded = {port: name for name, port in local if port >= FIRST_FREE_PORT and name != "::1"}
    # With no box, these ports are the machine's own already.
    for port, name in forwarded.items() if box.kind != "host" else ():
        try:
            await listen(port, partial(proxy.forward, egress, name, port))
        except OSError as error:
            raise Fault(f"Port {port} cannot be forwarded into the box: {error.strerror}.") from None
    if egress.listed:
        url = f"http://127.0.0.1:{await listen(0, partial(proxy.serve, egress))}"
        # A test's own servers are in the box, and must be reached directly.
        direct = set(hosts.LOOPBACK) - {name for name, port in local if port not in forwarded}
        env = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(sorted(direct))}
        box.export({**env, **{name.upper(): value for name, value in env.items()}, "NODE_USE_ENV_PROXY": "1"})
        box.export({"UV_OFFLINE": "0"})
    for name, registry in egress.registries.items():
        box.export(hosts.variables(name, registry))
    for gateway in gateways:
        box.export(gateway.variables(await listen(0, partial(gateway.serve, egress))))
