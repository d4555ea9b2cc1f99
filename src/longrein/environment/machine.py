"""Whether this machine has room for more work."""

import shutil

lazy import psutil

from longrein.core.config import Config
from longrein.settings.places import Places

MB = 2**20
# Room for a box, a checkout and the store's log. A small disk or memory needs only its share free.
RESERVE_MB, RESERVE_SHARE = 500, 0.05


def short_of_disk(places: Places, config: Config, margin: float = 1) -> str | None:
    """What is wrong, if less than `margin` times the reserve is free."""
    usage = shutil.disk_usage(places.made())
    return _short(f"disk at {places.state}", usage.free, usage.total, config.min_free_disk_mb, margin)


def short_of_memory(config: Config) -> str | None:
    memory = psutil.virtual_memory()
    return _short("memory", memory.available, memory.total, config.min_free_memory_mb, 1)


def _short(what: str, free: int, total: int, reserve_mb: int | None, margin: float) -> str | None:
    reserve = min(RESERVE_MB, total * RESERVE_SHARE / MB) if reserve_mb is None else reserve_mb
    if free >= reserve * margin * MB:
        return None
    return f"The {what} is nearly full: {free / MB:,.0f} MB are free, and sessions start only above {reserve:,.0f} MB."
