"""Finds what installed packages add by entry points. Only a name that is not built in is worth the time to look."""

import shlex
from collections.abc import Iterable
from typing import Any, Literal
lazy from importlib.metadata import EntryPoint, entry_points

from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.role import Role, lists

Kind = Literal["verb", "runner", "check", "box"]
GROUPS = {"verb": "longrein.verbs", "runner": "longrein.runners", "check": "longrein.checks", "box": "longrein.boxes"}
BOXES = ("bubblewrap", "podman", "docker", "host")
# Named here because importing them would slow every submission. A test holds these lists to the real ones.
RUNNERS = ("acp", "agent", "approval", "browser", "chat", "command", "workflow")
VERBS = (
    *("read", "list", "search", "edit", "write", "shell", "finish", "ask", "fetch", "delegate", "plan", "steps"),
    *("note", "recall", "remember", "find_verbs", "call", "script"),
    *("search_sources", "read_source", "list_sources", "save_report", "metrics", "metrics_names", "metrics_alerts"),
)


def installed(kind: Kind) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=GROUPS[kind])}


def find(kind: Kind, name: str, built_in: Iterable[str] = ()) -> EntryPoint:
    points = installed(kind)
    if name not in points:
        raise Problem(f"There is no {kind} `{name}`{nearest(name, [*built_in, *points])}")
    return points[name]


def load(kind: Kind, name: str, built_in: Iterable[str] = ()) -> Any:
    point = find(kind, name, built_in)
    try:
        return point.load()
    except Exception as error:
        raise Problem(f"The {kind} `{name}` ({point.value}) cannot be loaded: {error!r}.") from error


def require(role: Role) -> None:
    """Refuses a role whose runner or verbs do not exist. A slip in `ask_first` would otherwise ask for nothing."""
    if role.runner not in RUNNERS:
        find("runner", role.runner, RUNNERS)
    known = [*VERBS, *role.declared]
    for key in ("verbs", "ask_first"):
        # The tools of an MCP server are known only once it runs.
        for entry in (entry for entry in getattr(role, key) if "." not in entry):
            if not any(lists([entry], name) for name in known):
                known += installed("verb")
            if not any(lists([entry], name) for name in (*known, *(verb for verb in role.verbs if "." in verb))):
                raise Problem(
                    f"The role `{role.name}` has `{entry}` in `{key}`, which is no verb{nearest(entry, known)}"
                )


def check(command: str) -> tuple[str, list[str]]:
    """The name and the arguments of a check written `@NAME ARGUMENT…`."""
    try:
        name, *arguments = shlex.split(command)
    except ValueError as error:
        raise Problem(f"The check `{command}` cannot be read: {str(error).lower()}.") from None
    return find("check", name.removeprefix("@")).name, arguments
