"""The guard's alarms, as they stand now. Asking needs no supervisor, and starts none."""

lazy import asyncio

from longrein.client.client import Client
from longrein.client.pools import survey
from longrein.core.errors import StoreFault
from longrein.supervisor import guard
from longrein.supervisor.admission import readable_config
from longrein.supervisor.connection import is_up
from longrein.supervisor.guard import Alarm
lazy from longrein.outbound import notices
lazy from longrein.supervisor.outbox import Outbox

__all__ = ["Alarm", "alarms", "send"]


def alarms(client: Client) -> list[Alarm]:
    places, config = client.places, readable_config(client.places)
    found = guard.of_machine(places, config)
    try:
        fleet = survey(client)
        found += guard.of_store(places, client.store, config, supervised=bool(fleet) or is_up(places))
        return found + (fleet.alarms() if fleet else [])
    except StoreFault as fault:
        return [*found, Alarm("store", str(fault))]


def send(client: Client, found: list[Alarm]) -> None:
    """Notifies people, as the supervisor would if it were alive. Each alarm goes out once a day at most."""

    async def through_the_outbox() -> None:
        outbox = Outbox(client.store)
        outbox.tick(client.config)
        for alarm in found:
            outbox.alarm(alarm.id(client.store.db.now()), alarm.message)
        await outbox.close()

    try:
        asyncio.run(through_the_outbox())
    except StoreFault as fault:
        # Nothing can remember that this was sent, and it is too grave to keep quiet about.
        for url in client.config.notify.urls if "alarm" in client.config.notify.on else ():
            notices.send(url, notices.of_alarm(str(fault)))
