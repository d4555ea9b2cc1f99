"""What can be known of the container files without an engine: their config loads, and their commands exist."""

import re
import tomllib
from pathlib import Path

import click
import yaml

from longrein.cli import longrein
from longrein.core.config import Config
from longrein.core.documents import convert

ROOT = Path(__file__).parents[2]


def test_the_compose_file_holds_a_valid_config_and_valid_commands():
    compose = yaml.safe_load((ROOT / "compose.yaml").read_text())
    config = convert(tomllib.loads(compose["configs"]["config"]["content"]), Config, "compose.yaml")
    assert config.temporal.partition(":")[0] in compose["services"] and "@postgres/" in config.store
    for name, *words in (compose["services"][service]["command"] for service in ("worker", "console")):
        assert longrein.get_command(click.Context(longrein), name).make_context(name, words).params


def test_the_image_is_built_from_files_that_exist_and_are_not_ignored():
    copied = " ".join(re.findall(r"^COPY (.*) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)).split()
    assert {f"!{name}" for name in copied} <= set((ROOT / ".dockerignore").read_text().split())
    assert copied and all((ROOT / name).exists() for name in copied)
