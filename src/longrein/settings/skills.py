"""Reads SKILL.md folders and Claude Code's agent files, and words each as a role that reaches no further."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from longrein.core.errors import Problem
from longrein.core.role import Role
from longrein.settings import files

SKILL_FILE = "skill.md"
USUAL_FOLDERS = (".claude/agents", ".claude/skills", ".agents/skills")
# A skill is a prompt, and this is already 60,000 tokens.
MAX_BYTES = 250_000
VERBS = {
    "read": "read",
    "glob": "list",
    "ls": "list",
    "grep": "search",
    "bash": "shell",
    "write": "write",
    **dict.fromkeys(("edit", "multiedit", "notebookedit"), "edit"),
}
WRITING = {"edit", "write"}
# Keys that say how another program shows or picks a skill, and nothing about what it does.
LABELS = {"name", "description", "license", "metadata", "version", "color", "compatibility", "argument-hint"}
UNDERSTOOD = {"tools", "allowed-tools", "disallowedTools", "disallowed-tools", "maxTurns"}


class Skill(NamedTuple):
    path: Path
    head: dict[str, Any]
    body: str

    @property
    def is_folder(self) -> bool:
        return self.path.name.lower() == SKILL_FILE

    @property
    def has_files(self) -> bool:
        return self.is_folder and any(file != self.path for file in self.path.parent.iterdir())

    @property
    def name(self) -> str:
        return str(self.head.get("name") or (self.path.parent.name if self.is_folder else self.path.stem))


def find(path: Path, *, agents: bool = False, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """The file itself, a skill's own file, or the skills and agents in a folder of them."""
    if not path.is_dir():
        if not above or (agents and path.suffix.lower() == ".md" and path.stem.lower() != "readme"):
            yield path
    elif own := [file for file in path.iterdir() if file.name.lower() == SKILL_FILE]:
        yield own[0]
    elif (real := path.resolve()) not in above:
        for inner in sorted(path.iterdir()):
            yield from find(inner, agents=agents or path.name == "agents", above=(*above, real))


def read(path: Path) -> Skill:
    text = files.text_of(path, MAX_BYTES).replace("\r\n", "\n")
    if not (parts := re.fullmatch(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", text, re.DOTALL | re.MULTILINE)):
        raise Problem(f"{path} is not a skill or an agent: it does not start with front matter between `---` lines.")
    # Claude Code takes bare colons in a description, and `[a] [b]` for a hint. YAML allows neither.
    loose = r"^(description:[ \t]+(?=[^\"'|>\s].*: )|argument-hint:[ \t]+(?=\[))"
    head = re.sub(loose, r"\1>-\n ", parts[1], flags=re.MULTILINE)
    return Skill(path.absolute(), files.parse(head, ".yaml", str(path)), parts[2].strip())


def as_role(skill: Skill, writer: Role, reader: Role) -> tuple[dict[str, Any], list[str]]:
    """The keys of a role that extends `writer` or `reader` and only narrows it; and what was left out, in words."""
    head = skill.head
    # An agent's `tools` are all that it has. A skill's `allowed-tools` only spare it the asking.
    listed, granted = _tools(head.get("tools")), _tools(head.get("allowed-tools"))
    wanted = {VERBS.get(tool.lower()) for tool in listed} if "tools" in head else set(VERBS.values())
    banned = _tools(head.get("disallowedTools")) + _tools(head.get("disallowed-tools"))
    wanted -= {VERBS.get(tool.partition("(")[0].lower()) for tool in banned}
    if head.get("permissionMode") == "plan":
        wanted -= WRITING
    base = writer if wanted & WRITING else reader
    verbs = [verb for verb in base.verbs if verb in wanted or verb in ("finish", "note", "recall")]
    files_at = f"\n\nThe files that this text refers to are in {skill.path.parent}." if skill.has_files else ""
    written: dict[str, Any] = {
        "extends": base.name,
        "description": " ".join(str(head.get("description") or "").split()),
        "identity": f"{skill.body}{files_at}\n",
        "verbs": verbs,
    }
    if isinstance(turns := head.get("maxTurns"), int) and 0 < turns < base.limits.turns:
        written["limits"] = {"turns": turns}
    left_out = [f"the tool {tool}" for tool in listed if VERBS.get(tool.lower()) not in verbs]
    left_out += [f"the tool {tool}" for tool in granted if VERBS.get(tool.partition("(")[0].lower()) not in verbs]
    return written, left_out + [f"the key {key}" for key in head if key not in LABELS | UNDERSTOOD]


def _tools(written: object) -> list[str]:
    """From a list, or a string with commas or spaces. `Bash(git log:*)` is one tool, and is not `Bash`."""
    text = " ".join(map(str, written)) if isinstance(written, list) else str(written or "")
    return re.findall(r"[^\s,(]+(?:\([^)]*\)?)?", text)
