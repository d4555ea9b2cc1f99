"""Finds what a change did to the tests, and to whatever loads or configures them."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from longrein.core.contract import Contract
from longrein.core.scope import matcher
from longrein.trees.objects import Objects

# Programs whose argument is a script that decides the verdict, and not merely something to look at.
_INTERPRETER = r"(?:\S*/)?(?:(?:ba|z|da)?sh|python[\d.]*|node|tsx|ruby|perl|php)\s+(?:(?:-[a-bd-ln-zA-Z]+|--\S+)\s+)*"
# What may stand before a command without being it.
_PREFIX = r"(?:\w+=\S*|env|exec|time|npx|timeout\s+\S+|(?:uv|poetry|pipenv|pdm)\s+run(?:\s+-\S+)*)\s+"
_WORD = r"""["']?((?<=["'])[^"'\n]+|[\w./-]+)"""
_COMMAND = re.compile(rf"(?:^|[;&|(\n])[\s@]*(?:{_PREFIX})*(?:cd\s+{_WORD}|(?:{_INTERPRETER})?{_WORD})")
_COMPARED = re.compile(r"(?:>&|[^;&|\n])*\|\s*(?:grep|diff|cmp)\b")
_TESTING = re.compile(r"test|check|verif|valid|spec|lint|smoke|\bci\b", re.IGNORECASE)
# For each program, the file that holds its targets, and the command lines of those that test.
_TARGETS = {
    "make": ("Makefile", r"(?m)^(?:test|check)[\w-]*\s*:.*((?:\n\t.*)+)"),
    **dict.fromkeys(("npm", "yarn", "pnpm"), ("package.json", r'"(?:test|check)[\w:-]*"\s*:\s*"(.*?)(?<!\\)"')),
}
_FAILED_TEST = re.compile(r"\b[1-9]\d* (failed|failing|errors?)\b|^(--- )?FAIL[:\t]|^FAILED \(|^not ok ", re.MULTILINE)


class TestEdits(NamedTuple):
    paths: tuple[str, ...]
    # The change with all of those, and the tests that it added, as the base had them.
    tree: str
    # Whether the change did nothing to the tests but add some, which are then the `paths`.
    only_added: bool = False


def find(objects: Objects, contract: Contract, base: str, tree: str) -> TestEdits | None:
    settings, commands = contract.settings, [check.command for check in contract.checks]
    is_test, is_support = matcher(settings.tests), matcher(settings.test_support)
    allowed = matcher(contract.allow_test_changes)
    scripts = {path for command in commands for path in _scripts(objects, base, contract.snapshot.folder, command)}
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
    # A new test may need the new fixtures, so it goes too; unless a check names it, and would fail for the lack.
    unnamed = [path for path in added if not any(_names(command, path) for command in commands)]
    if not (edited or unnamed):
        return None
    return TestEdits(tuple(edited or unnamed), objects.edit(tree, dict.fromkeys(unnamed) | edited), not edited)


def _names(command: str, path: str) -> bool:
    """By its file's name, or as a module."""
    name = posixpath.basename(path)
    return name in command or (name.endswith(".py") and "_" in name and name[:-3] in re.findall(r"\w+", command))


def shows_a_failed_test(output: str) -> bool:
    """As opposed to a check that fails for the lack of a test: none was found, or too little is covered."""
    return bool(_FAILED_TEST.search(output))


def _scripts(objects: Objects, base: str, folder: str, line: str, *, outermost: bool = True) -> Iterator[str]:
    """The files that a command line runs: itself, or through the test target of a Makefile or a package.json."""
    for found in _COMMAND.finditer(line):
        into, word = found.groups("")
        path = posixpath.normpath(posixpath.join(folder, into or word))
        if into:
            folder = path
            continue
        # In `./app | grep ready` the verdict is the line's own, and `app` is the thing under test.
        judged = _COMPARED.match(line, found.end()) or line[: found.start() + 1].endswith("$(")
        if not judged or _TESTING.search(word):
            yield path
        if outermost and word in _TARGETS:
            name, pattern = _TARGETS[word]
            text = objects.text(base, posixpath.normpath(posixpath.join(folder, name))) or ""
            for inner in re.findall(pattern, text):
                yield from _scripts(objects, base, folder, inner, outermost=False)
