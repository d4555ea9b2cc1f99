"""The manual says what the product does: its references are whole, its links lead somewhere, its examples load."""

import re
import tomllib
from pathlib import Path

import click
import pytest

from longrein.cli import longrein
from longrein.core.config import Config
from longrein.core.documents import convert
from longrein.core.role import Role
from longrein.session.verb import Verb
from longrein.settings.places import Places
from longrein.settings.roles import Roles
from longrein.supervisor.wiring import verb_modules

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
CONTEXT = click.Context(longrein)


def examples(language):
    blocks = ((page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)) for page in PAGES)
    return [(page.name, text) for page, texts in blocks for text in texts]


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", longrein.list_commands(CONTEXT)),
        ("commands", [p.opts[-1] for p in longrein.get_command(CONTEXT, "run").params if p.name != "goal"]),
        ("config", Config.__struct_fields__),
        ("roles", set(Role.__struct_fields__) - {"name"}),
        ("verbs", [v.name for module in verb_modules() for v in vars(module).values() if isinstance(v, Verb)]),
    ],
)
def test_a_reference_leaves_nothing_out(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if not re.search(f"`{name}[` ]", text)] == []


def test_every_link_leads_to_a_file_and_every_page_is_linked():
    links = ((page, re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text())) for page in PAGES)
    targets = {(page.parent / target).resolve() for page, found in links for target in found}
    assert [target for target in targets if not target.exists()] == []
    assert set(PAGES) - targets <= {ROOT / "README.md"}


def test_every_config_example_loads():
    configs = [(page, text) for page, text in examples("toml") if "[project" not in text]
    assert len([convert(tomllib.loads(text), Config, page) for page, text in configs]) > 5


def test_every_role_example_loads(tmp_path):
    (tmp_path / "roles").mkdir()
    for number, (_, text) in enumerate(examples("yaml")):
        if re.search("^extends:", text, re.MULTILINE):
            (tmp_path / f"roles/example{number}.yaml").write_text(text)
    roles = Roles(Places.find(tmp_path), tmp_path)
    assert len([roles.get(name) for name in roles.names() if name.startswith("example")]) > 2


def test_every_command_line_in_the_manual_has_only_real_commands_and_options():
    lines = [line for _, text in examples("sh") for line in re.findall(r"^(?:bin/)?longrein (.*)", text, re.MULTILINE)]
    for line in lines:
        name, *words = re.sub(r'"[^"]*"|\'[^\']*\'|[#|&>].*| -- .*', "", line).split()
        command = longrein.get_command(CONTEXT, name)
        commands = [command, *getattr(command, "commands", {}).values()]
        known = {option for each in commands for parameter in each.params for option in parameter.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= known, line
    assert len(lines) > 20
