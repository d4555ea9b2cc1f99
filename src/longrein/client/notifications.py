"""Tries the user's notification addresses, so that a wrong one is found before the night and not after it."""

from typing import NamedTuple

from longrein.client import Client
from longrein.core.errors import Problem
from longrein.outbound import notices

TEST = notices.Notice("info", "Longrein can reach you", "This is how you will hear of your tasks.")


class Tried(NamedTuple):
    # Its place in the config, since the address itself may hold a secret.
    address: str
    problem: str | None


def try_addresses(client: Client) -> list[Tried]:
    if not (urls := client.config.notify.urls):
        raise Problem(f"No address is set; add `urls` under `[notify]` in {client.places.config / 'config.toml'}.")
    return [Tried(f"notify.urls[{number}]", _problem(url)) for number, url in enumerate(urls)]


def _problem(url: str) -> str | None:
    try:
        return None if notices.send(url, TEST) else "the service could not be reached, or did not accept it"
    except Problem as problem:
        return str(problem)
