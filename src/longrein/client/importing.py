"""Turns skills and agent files into role files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from longrein.client.client import Client
from longrein.core import reach
from longrein.core.errors import Problem
from longrein.core.role import Role, inherit, widenings
from longrein.settings import skills
from longrein.settings.places import PROJECT_FOLDER
from longrein.settings.roles import DEFAULT_ROLE, Roles

READ_ONLY_ROLE = "researcher"


class Import(NamedTuple):
    role: Role
    source: Path
    target: Path
    text: str
    left_out: list[str]
    # How it reaches further than the role that it replaces.
    widens: list[str]
    # A skill's other files, if no box would see them.
    unseen: Path | None

    def listed(self) -> reach.Reach:
        unseen = [f"{self.unseen} (add it to `mounts` in your config.toml)"] if self.unseen else []
        notes = {"left out": self.left_out, "wider than before": self.widens, "not in the box": unseen}
        return reach.of_role(self.role) | {label: entries for label, entries in notes.items() if entries}


def plan(client: Client, paths: Sequence[Path], *, name: str | None, project: bool, replace: bool) -> list[Import]:
    """Writes nothing. With no paths, it looks in the project's usual folders."""
    root = client.location.root
    paths = paths or [root / folder for folder in skills.USUAL_FOLDERS if (root / folder).is_dir()]
    found = [skills.read(file) for file in dict.fromkeys(file for path in paths for file in skills.find(path))]
    if not found:
        raise Problem("Found no SKILL.md and no agents/*.md; name a file or a folder that holds some.")
    if name and found[1:]:
        raise Problem(f"--name is for one role, and there are {len(found)} here.")
    # A role of the user's own builds on nothing of a project's.
    catalogue = Roles(client.places, root if project else client.places.state)
    folder = (root / PROJECT_FOLDER if project else client.places.config) / "roles"
    planned: dict[str, Import] = {}
    for skill in found:
        one = _one(client, catalogue, skill, _file_name(name or skill.name, skill.path), folder)
        if other := planned.get(one.role.name):
            raise Problem(f"{other.source} and {one.source} are both `{one.role.name}`; import one with --name.")
        if one.role.name in catalogue.names() and not replace:
            raise Problem(f"There is a role `{one.role.name}` already: give {skill.path} a --name, or --replace it.")
        planned[one.role.name] = one
    if any(base in planned for base in (DEFAULT_ROLE, READ_ONLY_ROLE)):
        raise Problem(f"Imported roles build on `{DEFAULT_ROLE}` and `{READ_ONLY_ROLE}`; give this one another --name.")
    return list(planned.values())


def carry_out(planned: Sequence[Import], *, may_widen: bool) -> None:
    if not may_widen and (wider := [f"{one.role.name}: {line}" for one in planned for line in one.widens]):
        raise Problem(f"This would widen a role that you have ({'; '.join(wider)}). Add --yes if you mean that.")
    for one in planned:
        one.target.parent.mkdir(parents=True, exist_ok=True)
        one.target.write_text(one.text, "utf-8")


def _one(client: Client, catalogue: Roles, skill: skills.Skill, name: str, folder: Path) -> Import:
    written, left_out = skills.as_role(skill, catalogue.get(DEFAULT_ROLE), catalogue.get(READ_ONLY_ROLE))
    role = inherit(name, written, catalogue.get(written["extends"]), str(skill.path))
    widens = widenings(role, catalogue.get(name)) if name in catalogue.names() else []
    target = next((path for path in folder.glob("*.[yY]*[lL]") if path.stem.lower() == name), folder / f"{name}.yaml")
    seen = (client.location.root, *(Path(mount).expanduser() for mount in client.config.mounts))
    unseen = skill.has_files and not any(map(skill.path.is_relative_to, seen))
    text = yaml.dump(written, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    return Import(role, skill.path, target, text, left_out, widens, skill.path.parent if unseen else None)


def _file_name(name: str, source: Path) -> str:
    if not (plain := re.sub(r"\W+", "-", name.lower()).strip("-")[:64]):
        raise Problem(f"{source}: `{name}` cannot name a role; give it a --name.")
    return plain


class _Dumper(yaml.SafeDumper):
    """Keeps a prompt's lines as lines, so that the file can be edited."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
