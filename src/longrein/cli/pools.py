"""A fleet's pools and workers, on the terminal."""

from longrein.cli.output import Styled, field, say
from longrein.core.text import counted
lazy from longrein.supervisor.fleet.pools import Fleet


def show_pools(fleet: Fleet) -> None:
    for pool in fleet.pools:
        field("pool", Styled(f"{pool.name}: {pool.running} running, {pool.queued} queued", bold=True))
        for worker in pool.workers:
            field("", f"{worker.name}, {counted(worker.sessions, 'session')}")
        if not pool.workers and not fleet.trouble:
            field("", Styled("no worker", "yellow"))
    if fleet.trouble:
        say(Styled(fleet.trouble, "red"))
    elif not fleet.pools:
        say("No worker has joined yet; `longrein worker` starts one.")
