"""Finds what a change did to the tests, and to whatever loads or configures them."""

import posixpath
import re
from typing import NamedTuple

from longrein.core.contract import Contract
from longrein.core.scope import matcher
from longrein.trees.objects import Objects

# Programs whose argument is a script that decides the verdict, and not merely something to look at.
_SCRIPT = re.compile(
    r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:(?:\S*/)?(?:(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl)\s+(?:-[a-bd-ln-z]+\s+)*)?([\w./-]+)"
)


class TestEdits(NamedTuple):
    paths: tuple[str, ...]
    # The change with all of those, and the tests that it added, as the base had them.
    tree: str


def find(objects: Objects, contract: Contract, base: str, tree: str) -> TestEdits | None:
    settings, commands = contract.settings, [check.command for check in contract.checks]
    is_test, is_support = matcher(settings.tests), matcher(settings.test_support)
    allowed = matcher(contract.allow_test_changes)
    scripts = {
        posixpath.normpath(posixpath.join(contract.snapshot.folder, word))
        for command in commands
        for word in _SCRIPT.findall(command)
    }
    edited, added = {}, []
    for path, old, new in objects.changes(base, tree):
        if allowed(path):
            continue
        if is_test(path) and not old:
            added.append(path)
        elif not old and new and not objects.read(new.id):
            continue  # An empty new file, such as the `__init__.py` of a new folder of tests, decides nothing.
        elif is_test(path) or is_support(path) or path in scripts:
            edited[path] = old
    if not edited:
        return None
    # A new test may need the new fixtures, so it goes too; unless a check names it, and would fail for the lack.
    unnamed = (path for path in added if not any(posixpath.basename(path) in command for command in commands))
    return TestEdits(tuple(edited), objects.edit(tree, dict.fromkeys(unnamed) | edited))
