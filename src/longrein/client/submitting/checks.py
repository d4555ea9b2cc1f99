"""Which checks bind a task: those that were named, else its role's, else the project's, else those found."""

from pathlib import Path

from longrein.client.submission import Submission
from longrein.core import recovery
from longrein.core.config import Project
from longrein.core.contract import Check
from longrein.core.errors import Problem
from longrein.core.role import Role
from longrein.environment.snapshot import Location
from longrein.settings import detection, extensions


def choose(
    asked: Submission, role: Role, roles: dict[str, Role], settings: Project, where: Location
) -> tuple[Check, ...]:
    if asked.checks and asked.no_check:
        raise Problem("Give either --check or --no-check, not both.")
    of_roles = [check for each in (role, *(roles.values() if asked.workflow else ())) for check in each.checks]
    named = asked.checks or (() if asked.no_check else of_roles)
    for command in named or (() if asked.no_check else settings.checks or ()):
        if recovery.is_check(command):
            recovery.require(command, [role, *roles.values()], asked.allow_hosts)
        elif command.startswith("@"):
            extensions.check(command)
    # The project's checks are about changes. They do not keep a read-only role from studying a red test.
    if named or asked.no_check or not role.changes_files:
        return tuple(map(Check, dict.fromkeys(named)))
    if settings.checks is not None:
        top = f"cd {'../' * len(Path(where.folder).parts)} && " if where.folder else ""
        return tuple(Check(line if line.startswith("@") else top + line) for line in dict.fromkeys(settings.checks))
    return tuple(Check(command, named=False) for command in detection.checks(where.root, where.folder))
