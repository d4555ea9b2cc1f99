"""What a box is granted beyond its files: hosts and secrets."""

from collections.abc import Mapping
from typing import NamedTuple

from longrein.core.hosts import Registry
from longrein.core.ports import Box
lazy from longrein.environment import network
lazy from longrein.environment.network.egress import Warden
lazy from longrein.environment.network.gateway import Gateway


class Outfit(NamedTuple):
    warden: Warden
    registries: Mapping[str, Registry]
    hosts: tuple[str, ...] = ()
    gateways: tuple[Gateway, ...] = ()
    # Real credentials, by variable. Never for a box that runs a model's commands.
    credentials: Mapping[str, str] = {}

    @property
    def profile(self) -> str | None:
        return "privileged" if self.gateways or self.credentials else "listed hosts" if self.hosts else None

    async def fit(self, box: Box) -> None:
        if self.credentials:
            box.export(self.credentials)
        if self.hosts or self.gateways:
            await network.connect(box, network.Egress(self.warden, self.hosts, self.registries), self.gateways)
