"""`longrein export`."""

from pathlib import Path

import click

from longrein.cli.output import json_option, say_either, task_argument
from longrein.client import Client
from longrein.store.audit import export
lazy from longrein.console.pages import report


@click.command()
@task_argument
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The default is longrein-ID.zip or .html."
)
@click.option("--html", is_flag=True, help="Write one self-contained page for a reviewer, in place of the bundle.")
@json_option
def command(id: str, output: Path | None, html: bool, as_json: bool) -> None:
    """Write a task's evidence to a bundle that `audit` can verify anywhere."""
    client = Client()
    task = client.get(id)
    path = output or Path(f"longrein-{task.id}.{'html' if html else 'zip'}")
    path.touch(mode=0o600)
    if html:
        path.write_text(report(client, task), encoding="utf-8")
    else:
        export(client.store, task, path)
    say_either(as_json, {"id": task.id, "path": str(path.resolve())}, str(path))
