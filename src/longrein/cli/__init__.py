"""The terminal front. The command NAME is the `command` of the module `commands/NAME.py`, loaded when it is used."""

import importlib
import keyword
import os
import sys
from pathlib import Path

import click

from longrein.cli.output import complain
from longrein.core import garbage
from longrein.core.documents import nearest
from longrein.core.errors import Fault, Problem, StoreFault
from longrein.core.lifecycle import EXIT_BAD_INPUT


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        files = os.listdir(Path(__file__).parent / "commands")
        return sorted(name.removesuffix(".py").rstrip("_") for name in files if not name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in (known := self.list_commands(ctx)):
            raise Problem(f"There is no command `{cmd_name}` (`longrein --help` lists them){nearest(cmd_name, known)}")
        with garbage.loading():
            module = importlib.import_module(f"{__name__}.commands.{cmd_name}{'_' * keyword.iskeyword(cmd_name)}")
        command: click.Command = module.command
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="longrein")
def longrein() -> None:
    """Hand an AI agent a task and walk away. Come back to verified work, or to a plain reason why not."""


def main() -> None:
    try:
        longrein(prog_name="longrein")
    except Problem as problem:
        complain(str(problem))
        sys.exit(EXIT_BAD_INPUT)
    except (Fault, StoreFault, OSError) as error:
        complain(
            f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
        )
        sys.exit(1)
