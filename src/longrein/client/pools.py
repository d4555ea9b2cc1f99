"""A fleet's pools and workers, as they stand now."""

from longrein.client.client import Client
from longrein.settings.fleet import fleet_config
lazy from longrein.supervisor.fleet import pools
lazy from longrein.supervisor.fleet.pools import Fleet


def survey(client: Client) -> Fleet | None:
    """None on a single machine."""
    if not (address := fleet_config(client.places).temporal):
        return None
    return pools.survey(client.store, address)
