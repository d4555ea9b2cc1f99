"""`longrein worker`."""

import re

import click

from longrein.core.errors import Problem
from longrein.core.role import DEFAULT_POOL, POOL_NAME
from longrein.settings.places import Places
lazy from longrein.supervisor.process import work


@click.command()
@click.option("--pool", default=DEFAULT_POOL, show_default=True, help="Run the roles that name this pool.")
@click.option("--slots", type=click.IntRange(1, 10_000), default=8, show_default=True, help="Sessions at once, here.")
def command(pool: str, slots: int) -> None:
    """Run a fleet's tasks on this machine. SIGTERM or Ctrl-C stops each at its next checkpoint."""
    if not re.match(POOL_NAME, pool):
        raise Problem("A pool's name is at most 64 lower-case letters, digits, `-` and `_`.")
    work(Places.find(), pool, slots)
