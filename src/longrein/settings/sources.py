"""Turns the folders of documents that a role or a person names into their real paths."""

import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from longrein.core.errors import Problem
from longrein.core.role import Role, lists


def with_real_sources(role: Role, root: Path, folder: str, chosen: Iterable[str] = ()) -> Role:
    """Folders that a person has `chosen` for this task replace the role's own."""
    if chosen and not any(lists(role.verbs, verb) for verb in ("search_sources", "read_source")):
        raise Problem(f"The role `{role.name}` has no verb that reads sources; try `--role report`.")
    found = []
    for written in chosen or role.sources:
        named = Path(os.path.normpath(root / folder / os.path.expanduser(written)))
        real = Path(os.path.realpath(named))
        if not written.strip() or not real.is_dir():
            raise Problem(f"The source `{written}` is not a folder.")
        # A link in the project may have come with a clone, and must not choose what a trusted role reads.
        if not chosen and named.is_relative_to(root) and not real.is_relative_to(root):
            raise Problem(f"The source `{written}` is a link out of the project; name {real} itself.")
        found.append(str(real))
    return msgspec.structs.replace(role, sources=tuple(dict.fromkeys(found)))
