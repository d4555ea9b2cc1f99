"""The guard's alarms, as they stand now. Asking needs no supervisor, and starts none."""

from longrein.client.client import Client
from longrein.core.errors import StoreFault
from longrein.supervisor import guard
from longrein.supervisor.admission import readable_config
from longrein.supervisor.connection import is_up
from longrein.supervisor.guard import Alarm

__all__ = ["Alarm", "alarms"]


def alarms(client: Client) -> list[Alarm]:
    places, config = client.places, readable_config(client.places)
    found = guard.of_machine(places, config)
    try:
        return found + guard.of_store(places, client.store, config, supervised=is_up(places))
    except StoreFault as fault:
        return [*found, Alarm("store", str(fault))]
