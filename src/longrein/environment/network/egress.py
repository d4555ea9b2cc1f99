"""Decides which connections are made, records each, and cuts it when its lease ends."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import Protocol

from longrein.core.errors import Problem
from longrein.core.hosts import REGISTRIES, Host, Registry, address_of
from longrein.environment.network.dialling import Line, Refusal, dial

# How long a connection that carries nothing may outlive its lease.
WATCH_S = 0.5


class Warden(Protocol):
    """Knows the leases, and keeps the record."""

    def lapsed(self, grant: str, *, fresh: bool = True) -> str | None:
        """Why the grant cannot be used, if it cannot. Unless `fresh`, the store is not asked for news."""

    def connected(self, to: str, grant: str) -> None: ...

    def refused(self, what: str, why: str, grant: str | None) -> str:
        """Returns what to tell the program. `grant` is one that would have let it through."""


class Denied(ConnectionError):
    """A refusal that is on record, in the words for whoever met it."""


class Leased:
    """A line that carries nothing once its lease has ended."""

    def __init__(self, line: Line, warden: Warden, what: str, grant: str) -> None:
        self.line, self._warden, self._what, self._grant = line, warden, what, grant
        self._denied: Denied | None = None

    async def read(self) -> bytes:
        data = await self.line.read()
        self._check(fresh=False)
        return data

    async def write(self, data: bytes) -> None:
        self._check(fresh=False)
        await self.line.write(data)

    async def watch(self) -> None:
        try:
            while True:
                await asyncio.sleep(WATCH_S)
                self._check(fresh=True)
        except Denied:
            return
        finally:
            self.line.close()

    def _check(self, *, fresh: bool) -> None:
        if not self._denied and (why := self._warden.lapsed(self._grant, fresh=fresh)):
            self._denied = Denied(self._warden.refused(f"stay connected to {self._what}", why, self._grant))
        if self._denied:
            raise self._denied


class Egress:
    def __init__(self, warden: Warden, hosts: Iterable[str], registries: Mapping[str, Registry]) -> None:
        self.warden = warden
        hosts = [entry.lower() for entry in hosts]
        if unknown := set(hosts).intersection(REGISTRIES).difference(registries):
            raise Problem(f"`{min(unknown)}` was not looked up when the task was submitted; add it with --allow-host.")
        self.registries = {name: registry for name, registry in registries.items() if name in hosts}
        self.listed = [
            (f"host:{entry}", Host.parse(host))
            for entry in hosts
            for host in (registries[entry].hosts if entry in REGISTRIES else (entry,))
        ]

    @asynccontextmanager
    async def open(self, name: str, port: int, scheme: str) -> AsyncIterator[Leased]:
        """A connection to a listed host. Anything else is Denied."""
        name = name.lower().removesuffix(".")
        to = address_of(name, port)
        try:
            grants = [(grant, host) for grant, host in self.listed if Host.parse(to) and host.covers(name, port)]
        except Problem:
            raise Denied(self.warden.refused(f"connect to {to}", "that is not a host", None)) from None
        if not grants:
            raise Denied(self.warden.refused(f"connect to {to}", "it is not on the task's list", f"host:{to}"))
        grant, host = min(grants, key=lambda each: (bool(self.warden.lapsed(each[0])), not each[1].private))
        async with self.under(grant, to, name, port, scheme, private=host.private) as line:
            yield line

    @asynccontextmanager
    async def under(
        self, grant: str, what: str, name: str, port: int, scheme: str, *, private: bool
    ) -> AsyncIterator[Leased]:
        if why := self.warden.lapsed(grant):
            raise Denied(self.warden.refused(f"connect to {what}", why, grant))
        try:
            line = await dial(name, port, scheme, private=private)
        except Refusal as refusal:
            wider = f"host:private:{address_of(name, port)}"
            raise Denied(self.warden.refused(f"connect to {what}", str(refusal), wider)) from None
        leased = Leased(line, self.warden, what, grant)
        watching = asyncio.create_task(leased.watch())
        try:
            self.warden.connected(what, grant)
            yield leased
        finally:
            watching.cancel()
            line.close()
