"""`longrein fleet`."""

import shlex
import signal
from contextlib import suppress
from pathlib import Path

import click
import msgspec

from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.supervisor.fleet.local import LocalFleet


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option("--workers", type=click.IntRange(1, 100), default=3, show_default=True)
@json_option
def command(folder: Path, workers: int, as_json: bool) -> None:
    """Run PostgreSQL, Temporal, workers and the console on this machine, until Ctrl-C. FOLDER keeps their data."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    with LocalFleet(folder) as fleet, suppress(KeyboardInterrupt):
        fleet.start_postgres()
        fleet.start_temporal()
        names = [f"worker-{number + 1}" for number in range(workers)]
        for name in names:
            fleet.start_worker(name)
        fleet.start_command("console", "console", "--json", home=fleet.home)
        for name in names:
            fleet.said(name, "serves the pool")
        url = msgspec.json.decode(fleet.said("console", "}"))["url"]
        if as_json:
            say_json({"home": str(fleet.home), "console": url})
        else:
            field("console", url)
            field("use it", Styled(f"export LONGREIN_HOME={shlex.quote(str(fleet.home))}", bold=True))
            say("Ctrl-C stops it. Unfinished tasks go on when it runs again.")
        fleet.watch()
