"""A box's only way out: the proxy, forwarded ports, and a gateway for each secret."""

from collections.abc import Sequence
from functools import partial

from longrein.core import hosts
from longrein.core.errors import Fault
from longrein.core.ports import Box
from longrein.environment.network import proxy
from longrein.environment.network.egress import Egress
from longrein.environment.network.gateway import Gateway

__all__ = ["Egress", "connect"]

# A box has no right to listen on a lower one.
FIRST_FREE_PORT = 1024


async def connect(box: Box, egress: Egress, gateways: Sequence[Gateway] = ()) -> None:
    """Opens the ports in the box, and tells its programs where they are."""
    local = [(host.name, port) for _, host in egress.listed if host.name in hosts.LOOPBACK for port in host.ports]
    forwarded = {port: name for name, port in local if port >= FIRST_FREE_PORT and name != "::1"}
    # With no box, these ports are the machine's own already.
    for port, name in forwarded.items() if box.kind != "host" else ():
        try:
            await box.listen(port, partial(proxy.forward, egress, name, port))
        except OSError as error:
            raise Fault(f"Port {port} cannot be forwarded into the box: {error.strerror}.") from None
    if egress.listed:
        url = f"http://127.0.0.1:{await box.listen(0, partial(proxy.serve, egress))}"
        # A test's own servers are in the box, and must be reached directly.
        direct = set(hosts.LOOPBACK) - {name for name, port in local if port not in forwarded}
        env = {"http_proxy": url, "https_proxy": url, "no_proxy": ",".join(sorted(direct))}
        box.export({**env, **{name.upper(): value for name, value in env.items()}, "NODE_USE_ENV_PROXY": "1"})
        box.export({"UV_OFFLINE": "0"})
    for name, registry in egress.registries.items():
        box.export(hosts.variables(name, registry))
    for gateway in gateways:
        box.export(gateway.variables(await box.listen(0, partial(gateway.serve, egress))))
