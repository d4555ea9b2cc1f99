"""The two settings that move the record and the work off this machine."""

import re
from contextlib import suppress
lazy from importlib.util import find_spec

from longrein.core.config import Config
from longrein.core.errors import Problem
from longrein.settings.config import user_config
from longrein.settings.places import Places

_NAMED = re.compile(rb"""^\W*(store|temporal)["']?\s*=""")


def fleet_config(places: Places) -> Config:
    """The user's config if it names a store or Temporal. Any other is not parsed, so a mistake in it hides no task."""
    with suppress(OSError):
        lines = (places.config / "config.toml").read_bytes().splitlines()
        if any(_NAMED.match(line) and b"#" not in line.partition(b"=")[0] for line in lines):
            config = user_config(places)
            if config.store:
                require("psycopg")
            if config.temporal:
                require("temporalio")
            return config
    return Config()


def require(package: str) -> None:
    if not find_spec(package):
        raise Problem(f"`store` and `temporal` need the package {package}: install `longrein[fleet]`.")
