"""Redaction outside a session, with the secrets that this process's environment holds."""

from functools import partial

from longrein.client.client import Client
from longrein.core.contract import Contract
from longrein.core.redaction import Redactor
from longrein.core.task import Task
from longrein.session.secrets import salt
from longrein.settings import keys, secrets


def redactor(client: Client, contract: Contract) -> Redactor:
    known = [keys.from_environment(client.config, model) or "" for model in contract.keyed]
    known += secrets.from_environment(client.config).values()
    patterns = {pattern for role in (contract.role, *contract.roles.values()) for pattern in role.redact}
    return Redactor(known, patterns, partial(salt, client.places, client.store))


def redacted_diff(client: Client, task: Task) -> bytes:
    """For a reader other than the user. It goes line by line, so that no marker can cover the lines of a change."""
    redact = redactor(client, client.store.contract(task))
    return b"\n".join(map(redact, client.diff(task.id).split(b"\n")))
