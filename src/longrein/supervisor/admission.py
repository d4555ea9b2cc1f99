"""Decides which queued task runs next, and says why the others do not. It knows only the store and the config."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from longrein.core.config import Config
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.environment import machine
from longrein.settings.config import user_config
from longrein.settings.places import Places
from longrein.store import Store, queue
from longrein.store.queue import Lane
from longrein.supervisor import claims
from longrein.supervisor.connection import is_up

# One screen of tasks is explained by one look at the load.
FRESH_S = 0.2


class Load:
    """What is in use at one moment, wherever it runs."""

    def __init__(self, store: Store, config: Config) -> None:
        self._config, self._db = config, store.db
        self._roles: defaultdict[str, int] = defaultdict(int)
        self._providers: defaultdict[str, int] = defaultdict(int)
        self.busy = 0
        for text, count in store.db.run("busy_lanes"):
            self.add(Lane.read(text), count)
        self._spent = queue.spent_today(store.db) if config.daily_usd else 0.0

    def add(self, lane: Lane, count: int = 1) -> None:
        self.busy += count
        self._roles[lane.role] += count
        self._providers[lane.provider] += count

    def obstacle(self, lane: Lane) -> str | None:
        config = self._config
        if lane.provider and config.daily_usd and self._spent >= config.daily_usd:
            return f"The daily cap of ${config.daily_usd:g} is spent. Work goes on at midnight UTC."
        if lane.addresses and all(address in self._holds for address in lane.addresses):
            return f"Held back with the provider's other tasks. {self._holds[lane.addresses[0]].reason}"
        provider = config.providers.get(lane.provider)
        for whose, used, slots in (
            (f" of the role {lane.role}", self._roles[lane.role], config.role_slots.get(lane.role)),
            (f" of the provider {lane.provider}", self._providers[lane.provider], provider and provider.slots),
            ("", self.busy, config.slots),
        ):
            if slots and used >= slots:
                return f"Waiting for a slot{whose}: {used} of {slots} in use."
        return None

    @cached_property
    def _holds(self) -> dict[str, queue.Hold]:
        return {address: hold for address, hold in queue.holds(self._db).items() if hold.until > self._db.now()}


def admit(store: Store, config: Config, holder: str, pool: str | None = None) -> Iterator[Task]:
    """Claims each task that may start now: by priority, then tree by tree. Run it inside one transaction."""
    load = Load(store, config)
    while load.busy < config.slots:
        turns = [turn for turn in queue.heads(store.db) if pool in (None, turn.lane.pool)]
        turns.sort(key=lambda turn: (-turn.priority, turn.since))
        if not (turn := next((turn for turn in turns if not load.obstacle(turn.lane)), None)):
            return
        load.add(turn.lane)
        yield claims.claim(store, turn.task, holder, config.claim_term_s)


def shortage(places: Places, config: Config) -> str | None:
    """What keeps this machine from starting any session."""
    return machine.short_of_disk(places, config) or machine.short_of_memory(config)


def lane_of(store: Store, task: Task) -> Lane:
    return Lane.read(store.db.run("lane", id=task.id)[0][0])


def readable_config(places: Places) -> Config:
    """Looking at tasks must work even while config.toml has a mistake in it."""
    with suppress(Problem):
        return user_config(places)
    return Config()


class Onlooker:
    """Explains queued tasks from outside the supervisor."""

    def __init__(self, places: Places, store: Store) -> None:
        self._places, self._store = places, store
        self._look()

    def why(self, task: Task) -> str:
        if time.monotonic() - self._looked > FRESH_S:
            self._look()
        lane = lane_of(self._store, task)
        otherwise = f"Waiting for a worker of the pool {lane.pool}." if self._store.depot else "About to start."
        return self._for_all or self._load.obstacle(lane) or otherwise

    def _look(self) -> None:
        config = readable_config(self._places)
        self._load, self._for_all = Load(self._store, config), None if config.temporal else self._here(config)
        self._looked = time.monotonic()

    def _here(self, config: Config) -> str | None:
        down = "No supervisor is running; `longrein up` starts one."
        return shortage(self._places, config) or (None if is_up(self._places) else down)
