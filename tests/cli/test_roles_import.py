import pytest

from longrein.testing import finish
from tests.calc import run

AUDITOR = """---
name: Auditor
description: Use this after a change. Examples: a diff, a branch.
tools: Read, Grep, Bash(git log:*), WebFetch, mcp__github__merge
model: opus
permissionMode: bypassPermissions
---
You audit code.

Be brief.
"""


def agent(name, head=""):
    return {f".claude/agents/{name}.md": f"---\nname: {name}\n{head}---\nYou help.\n"}


def holds(listed):
    return set(listed["verbs"]) - {"note", "recall"}


@pytest.mark.parametrize("saved", [AUDITOR, "\ufeff\n" + AUDITOR.replace("\n", "\r\n")])
def test_an_agent_becomes_a_role_with_no_more_than_its_tools(scratch, saved):
    scratch.write({".claude/agents/audit.md": saved})
    (listed,) = scratch.json("roles", "import", exit=0)
    assert (listed["name"], holds(listed), listed["can write"]) == ("auditor", {"read", "search", "finish"}, [])
    left_out = " ".join(listed["left out"])
    assert all(word in left_out for word in ("Bash(git log:*)", "WebFetch", "mcp__github__merge", "permissionMode"))
    run(scratch, [finish("answered", "Fine.")], "--role", "auditor", "--no-check", exit=0)
    assert scratch.model.requests[0].system.startswith("You audit code.\n\nBe brief.")


def test_a_skill_gets_the_default_reach_and_none_of_what_it_grants_itself(scratch, tmp_path):
    skill = "---\nname: pdf\ndescription: Fills forms.\nallowed-tools: Read WebFetch\n---\nRun fill.py.\n"
    scratch.write({"skills/pdf/SKILL.md": skill, "skills/pdf/fill.py": ""}, under=tmp_path)
    done = scratch.cli("roles", "import", str(tmp_path / "skills"))
    assert "the tool WebFetch" in done.stdout
    assert "not in the box" in done.stdout
    imported, builder = (scratch.json("roles", "show", name) for name in ("pdf", "builder"))
    assert {"edit", "shell"} <= set(imported["verbs"]) <= set(builder["verbs"])
    assert imported["network"] == []


def test_a_banned_tool_is_dropped_whole(scratch):
    scratch.write(agent("careful", "disallowedTools: ['Bash(rm:*)', Write]\n"))
    (listed,) = scratch.json("roles", "import", "--project", exit=0)
    assert holds(listed) == {"read", "list", "search", "edit", "finish"}
    assert listed["file"] == str(scratch.repo / ".longrein/roles/careful.yaml")


def test_an_import_never_widens_an_existing_role_unasked(scratch):
    scratch.write(agent("reviewer") | agent("other"))
    assert "already" in scratch.cli("roles", "import").stderr
    assert "reviewer: verbs: edit" in scratch.cli("roles", "import", "--replace").stderr
    assert not (scratch.home / "roles").exists()
    _, reviewer = scratch.json("roles", "import", "--replace", "--yes", exit=0)
    assert "write: **" in reviewer["wider than before"]


def test_a_name_cannot_lead_out_of_the_roles_folder(scratch):
    scratch.write({"x.md": "---\nname: ../../config\n---\nHello.\n", "plain.md": "No front matter."})
    assert scratch.json("roles", "import", "x.md")[0]["file"] == str(scratch.home / "roles/config.yaml")
    assert "front matter" in scratch.cli("roles", "import", "plain.md").stderr


def test_agents_in_subfolders_and_linked_skills_are_found_but_not_a_skills_own_files(scratch, tmp_path):
    skill = {"maker/SKILL.md": "---\nname: maker\nargument-hint: [a] [b]\n---\nMake.", "maker/agents/part.md": "Text."}
    scratch.write(skill, under=tmp_path)
    scratch.write({".claude/agents/deep/b.md": "---\nname: b\n---\nHelp.", ".claude/skills/README.md": ""})
    (scratch.repo / ".claude/skills/maker").symlink_to(tmp_path / "maker")
    assert sorted(role["name"] for role in scratch.json("roles", "import", exit=0)) == ["b", "maker"]
