"""`longrein audit`."""

import sys
from pathlib import Path

import click

from longrein.cli.output import Styled, json_option, say, say_json
from longrein.client import Client
from longrein.core.text import counted
from longrein.store.audit import audit_bundle, audit_store


@click.command()
@click.argument("id", metavar="ID|BUNDLE")
@json_option
def command(id: str, as_json: bool) -> None:
    """Verify the hash chain and the blobs of a task, or of an exported bundle."""
    client = Client()
    audit = audit_bundle(Path(id)) if Path(id).is_file() else audit_store(client.store, client.get(id))
    if as_json:
        say_json(audit)
    elif audit.ok:
        counts = ", ".join(
            map(counted, (audit.tasks, audit.events, audit.blobs), ("task", "event", "blob"), strict=True)
        )
        say(Styled("intact", "green"), f"  {audit.id}: {counts}. The chain ends at {audit.head}.")
    else:
        for problem in audit.problems:
            say(Styled("broken", "red"), f"  {problem}")
    sys.exit(0 if audit.ok else 1)
