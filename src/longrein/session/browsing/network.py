"""The browser's only way out: the same proxy, list and leases as a box has."""

import asyncio
from contextlib import AsyncExitStack, closing, suppress

from longrein.core import events as e
from longrein.core.hosts import REGISTRIES, address_of
from longrein.core.leases import Leases
from longrein.environment.browser.window import Window
from longrein.environment.network import proxy
from longrein.environment.network.dialling import Line
from longrein.environment.network.egress import Egress
from longrein.environment.network.http import Url
from longrein.session.session import Session


class Network:
    """It reads the ledger for itself, since it serves between sessions too. Each step records what it has noted."""

    def __init__(self, session: Session) -> None:
        self.port = 0
        self._store, self._task, self._contract = session.store, session.task.id, session.contract
        self._leases, self._seen = Leases(), 0
        self._refused: dict[str, str] = {}
        self._connected: dict[str, str] = {}
        self._recorded: set[str] = set()

    @classmethod
    async def open(cls, session: Session, stack: AsyncExitStack) -> Network:
        network = cls(session)
        server = await asyncio.start_server(network._serve, "127.0.0.1", 0)
        stack.callback(server.close)
        network.port = server.sockets[0].getsockname()[1]
        return network

    def why_not(self, url: str) -> str | None:
        """For a plain answer before the browser tries. The proxy decides in any case."""
        try:
            to = Url.parse(url)
        except ValueError as error:
            return str(error)
        listed = [grant for grant, host in self._egress().listed if host.covers(to.name.removesuffix("."), to.port)]
        reasons = [self.lapsed(grant) for grant in listed] or [
            f"{address_of(to.name, to.port)} is not on the task's list"
        ]
        return reasons[0] if all(reasons) else None

    def events(self, window: Window, call: str) -> list[e.Event]:
        """What is new. The browser's calls home are stopped like any other, but they are not the task's refusals."""
        wanted = set()
        for origin in window.asked_for:
            with suppress(ValueError):
                url = Url.parse(origin.replace("ws", "http", 1) if origin.startswith("ws") else origin)
                wanted.add(f"connect to {address_of(url.name, url.port)}")
        found: dict[str, e.Event] = {to: e.Connected(to, grant) for to, grant in self._connected.items()}
        for what in wanted & self._refused.keys():
            found[what] = e.Refused(window.typed.hide(what), window.typed.hide(self._refused[what]), call)
        news = [event for name, event in found.items() if name not in self._recorded]
        self._recorded |= found.keys()
        return news

    def lapsed(self, grant: str, *, fresh: bool = True) -> str | None:
        if fresh:
            self._catch_up()
        return self._leases.lapsed(grant, self._store.db.now())

    def connected(self, to: str, grant: str) -> None:
        self._connected[to] = grant

    def refused(self, what: str, why: str, grant: str | None) -> str:
        self._refused[what] = why
        return e.Refused(what, why).words

    def _catch_up(self) -> None:
        for entry in self._store.entries(self._task, self._seen):
            self._leases.apply(entry)
            self._seen = entry.seq

    def _egress(self) -> Egress:
        self._catch_up()
        hosts = (*self._contract.role.hosts, *self._leases.granted("host", self._store.db.now()))
        return Egress(self, [host for host in hosts if host not in REGISTRIES], {})

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError), closing(writer):
            await proxy.serve(self._egress(), Line(reader, writer))
