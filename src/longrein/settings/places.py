"""Where Longrein keeps its files."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

lazy import platformdirs

from longrein.core.errors import Fault

BUILTIN = Path(__file__).parent.parent / "builtin"
PROJECT_FOLDER = ".longrein"
# The kernel allows about 104 bytes for the path of a socket.
MAX_SOCKET_PATH = 100


class Places(NamedTuple):
    config: Path
    state: Path

    @classmethod
    def find(cls, home: str | os.PathLike[str] | None = None) -> Places:
        if home := home or os.environ.get("LONGREIN_HOME"):
            folder = Path(home).expanduser().resolve()
            return cls(folder, folder / "state")
        return cls(platformdirs.user_config_path("longrein"), platformdirs.user_state_path("longrein"))

    def made(self, *parts: str) -> Path:
        """A folder of the state, which exists and which only its owner can enter."""
        return _private(self.state.joinpath(*parts))

    def project(self, root: str) -> Path:
        """The object store and the caches of one of the user's folders."""
        return self.made("projects", _short_digest(root))

    @property
    def socket(self) -> Path:
        path = self.made() / "supervisor.sock"
        if len(os.fsencode(path)) <= MAX_SOCKET_PATH:
            return path
        shared = _private(Path(f"/tmp/longrein-{os.getuid()}"))
        found = shared.lstat()
        if found.st_uid != os.getuid() or found.st_mode & 0o077:
            raise Fault(f"{shared} is not private to you. Remove it, or set LONGREIN_HOME to a shorter path.")
        return shared / f"{_short_digest(str(path))}.sock"


def _private(folder: Path) -> Path:
    if not folder.is_dir():
        _private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _short_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
