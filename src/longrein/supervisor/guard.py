"""Questions to the store that tell whether work has stopped flowing. They need no supervisor, and change nothing."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from longrein.core import chat
from longrein.core.config import Config
from longrein.core.schedule import Schedule
from longrein.core.text import counted, one_line
from longrein.environment import machine
from longrein.settings.places import Places
from longrein.store import Store, queue
from longrein.supervisor import admission

# The alarm comes well before admission stops.
DISK_MARGIN = 2
# A queue this long that grew in each of this many hours is not just a burst.
LONG_QUEUE, GROWING_HOURS = 10, 3
HOUR_S = 3600
# With the waits between them, this many take a few minutes.
MANY_FAILURES = 10


class Alarm(Struct, frozen=True):
    kind: str
    message: str
    task: str | None = None
    schedule: str | None = None

    @property
    def subject(self) -> str:
        return f"{self.kind}/{self.task or self.schedule or ''}"

    def id(self, now: float) -> str:
        """Under which it is sent to people: once a day, whoever notices it."""
        return f"{self.subject}/{now // 86_400:.0f}"


def of_machine(places: Places, config: Config) -> list[Alarm]:
    trouble = machine.short_of_disk(places, config, DISK_MARGIN)
    return [Alarm("disk", trouble)] if trouble else []


def of_store(places: Places, store: Store, config: Config, *, supervised: bool) -> list[Alarm]:
    """`supervised` says whether anything is there to run tasks."""
    return [
        *_idle(places, store, config, supervised),
        *_stalled(store, config),
        *_unanswered(store, config),
        *_growing(store),
        *_failed_schedules(store),
    ]


def _idle(places: Places, store: Store, config: Config, supervised: bool) -> Iterator[Alarm]:
    if not supervised:
        if store.db.run("any_work") or store.db.run("next_schedule")[0][0]:
            yield Alarm("idle", "Work is waiting, and no supervisor is running; `longrein up` starts one.")
        return
    if store.db.run("busy_lanes"):
        return
    now, patience = store.db.now(), config.guard.idle_minutes * 60
    for hold in queue.holds(store.db).values():
        lasting = hold.until - now > patience or (hold.failures >= MANY_FAILURES and hold.until > now - patience)
        if lasting and store.db.run("any_work"):
            yield Alarm("idle", f"Work is waiting for a provider, and nothing is running. {hold.reason}")
            return
    before = now - patience
    for turn in queue.heads(store.db):
        if store.get(turn.task).updated < before:
            why = admission.shortage(places, config) or admission.Load(store, config).obstacle(turn.lane)
            yield Alarm("idle", f"Work is waiting, and nothing is running. {why or 'The supervisor admits none.'}")
            return


def _stalled(store: Store, config: Config) -> Iterator[Alarm]:
    now = store.db.now()
    overdue = {task.id for task in store.select("expired", now=now)}
    for task in store.select("claimed"):
        if task.id in overdue:
            yield Alarm("stalled", f"{task.holder} has stopped renewing its claim on task {task.id}.", task.id)
        elif (minutes := (now - task.updated) / 60) > config.guard.stalled_minutes:
            yield Alarm("stalled", f"Task {task.id} has recorded nothing for {minutes:.0f} min.", task.id)


def _unanswered(store: Store, config: Config) -> Iterator[Alarm]:
    for task in store.in_state("waiting_for_approval"):
        if task.request and task.request.topic == chat.TOPIC:
            continue  # An open chat holds nothing, and may wait for as long as the person likes.
        if (hours := (store.db.now() - task.updated) / HOUR_S) > config.guard.unanswered_hours:
            asked = one_line(task.waiting_on or "", 200)
            yield Alarm("unanswered", f"Task {task.id} has waited {hours:.0f} h for a person: {asked}", task.id)


def _failed_schedules(store: Store) -> Iterator[Alarm]:
    """A command that starts no task leaves nothing else to be seen."""
    for record, _, _, result in store.db.run("schedules"):
        if result and result.startswith("failed"):
            schedule = msgspec.json.decode(record, type=Schedule)
            yield Alarm("schedule", f"The schedule {schedule.name} in {schedule.project} {result}", None, schedule.id)


def _growing(store: Store) -> Iterator[Alarm]:
    """Whether more tasks were submitted than ended, hour after hour."""
    ((length,),) = store.db.run("count_in_state", state="queued")
    starts = ((store.db.now() // HOUR_S - back) * HOUR_S for back in range(GROWING_HOURS))
    growth = (store.db.run("backlog_growth", start=start, stop=start + HOUR_S)[0][0] for start in starts)
    if length >= LONG_QUEUE and all(more > 0 for more in growth):
        yield Alarm("queue", f"The queue grew in each of the last {GROWING_HOURS} hours, to {counted(length, 'task')}.")
