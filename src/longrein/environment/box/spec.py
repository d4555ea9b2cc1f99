"""What a box is made of, in terms that any kind of box can follow."""

from pathlib import Path
from typing import NamedTuple, Protocol

from longrein.core.ports import Box
from longrein.environment.box.limits import Allowance


class Mount(NamedTuple):
    source: Path
    target: str
    writable: bool = False

    def __str__(self) -> str:
        return f"{self.target} ({'private' if self.writable else 'read-only'})"


class Overlay(NamedTuple):
    """`lower` with all changes going to `upper`."""

    lower: Path
    upper: Path
    work: Path
    target: str

    def __str__(self) -> str:
        return f"{self.target} (copy-on-write)"


class Spec(NamedTuple):
    # The host's programs, mounted read-only at their own paths.
    toolchain: list[Path]
    # Folders that must look empty even where a part of the toolchain holds them.
    masked: list[Path]
    mounts: list[Mount | Overlay]
    read_only: bool
    folder: str
    env: dict[str, str]
    allowance: Allowance

    @property
    def temporary(self) -> tuple[str, ...]:
        """The folders that start empty and writable."""
        return ("/dev/shm", "/tmp", "/var/tmp", self.env["HOME"])


class BoxKind(Protocol):
    # If not, the box brings its own programs.
    mounts_toolchain: bool

    def has_overlays(self) -> bool:
        """If not, a workspace is a plain copy."""

    async def start(self, spec: Spec) -> Box:
        """A Fault if the box cannot start as specified. There is no weaker mode."""
