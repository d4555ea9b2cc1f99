"""The entries of a list of hosts, and which addresses each stands for."""

import ipaddress
import re
from typing import NamedTuple

from msgspec import Struct

from longrein.core.errors import Problem

# Each stands for whichever registry the user's own package tool is set up to use.
REGISTRIES = ("pypi", "npm")
WEB_PORTS = (80, 443)
LOOPBACK = ("localhost", "127.0.0.1", "::1")
PRIVATE = "private:"
_ENTRY = re.compile(r"(private:)?((?:\*\.)?[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:.]+\])\.?(?::(\d{1,5}))?")
# IPv6 addresses that a gateway turns into the IPv4 address in their last four bytes.
_CARRY_IPV4 = ("64:ff9b::/96", "::ffff:0:0/96", "::/96")


class Host(NamedTuple):
    # A name, `*.` and a domain, or an address.
    name: str
    ports: tuple[int, ...]
    # Whether the name may lead to an address that is not public.
    private: bool

    @classmethod
    def parse(cls, entry: str) -> Host:
        found = _ENTRY.fullmatch(entry.strip().lower())
        if not found or not 0 < int(found[3] or 1) < 2**16:
            raise Problem(f"`{entry}` is not a host: write NAME, NAME:PORT or *.DOMAIN, with no scheme or path.")
        name = found[2].strip("[]")
        private = bool(found[1]) or name == "localhost" or is_address(name)
        return cls(name, (int(found[3]),) if found[3] else WEB_PORTS, private)

    def covers(self, name: str, port: int) -> bool:
        below = self.name.startswith("*.") and name.endswith(self.name[1:]) and not is_address(name)
        return port in self.ports and (name == self.name or below)


class Registry(Struct, frozen=True):
    """What `pypi` or `npm` stood for when it was looked up."""

    index: str
    hosts: tuple[str, ...]


def address_of(name: str, port: int) -> str:
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in ipaddress.ip_network(network) for network in _CARRY_IPV4):
            address = ipaddress.IPv4Address(address.packed[-4:])
        elif address.sixtofour or address.is_site_local:
            return False
    return address.is_global and not address.is_multicast


def variables(name: str, registry: Registry) -> dict[str, str]:
    """What points the tools in a box at a registry."""
    if name == "npm":
        return {"npm_config_registry": registry.index, "npm_config_audit": "false"}
    plain = {"PIP_TRUSTED_HOST": " ".join(host.removeprefix(PRIVATE) for host in registry.hosts)}
    env = dict.fromkeys(("PIP_INDEX_URL", "UV_DEFAULT_INDEX"), registry.index.rstrip("/")) | {"UV_NO_SYNC": "0"}
    return env | plain if registry.index.startswith("http:") else env
