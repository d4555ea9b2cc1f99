"""Finds what of this machine a box must see for the user's own tools to work, and nothing beside it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# By name, because the rest of /etc holds password hashes, private keys and the logins of package mirrors.
ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "nsswitch.conf", "hosts", "localtime", "timezone", "os-release"),
    *("debian_version", "protocols", "services", "mime.types", "ssl/certs", "ssl/openssl.cnf", "ssl/cert.pem"),
    *("pki/ca-trust", "pki/tls/certs", "ca-certificates", "crypto-policies", "fonts", "python3*", "perl", "java*"),
    *("maven/m2.conf", "maven/logging", "terminfo", "magic"),
)
# The parts of an installation that hold programs. Its other files, such as cargo's credentials, stay outside.
PARTS = (
    *(
        "bin",
        "sbin",
        "lib",
        "lib64",
        "libexec",
        "include",
        "share",
        "pyvenv.cfg",
        "conda-meta",
        "ssl",
        "conf",
        "release",
    ),
    *("shims", "versions", "version", "plugins", "pyenv.d", "rbenv.d", "installs", "registry", "pkg", "src", "go.env"),
    "VERSION",
)
# What tools on the PATH look for in the home folder.
IN_HOME = (".rustup/toolchains", ".rustup/settings.toml", ".tool-versions", "go/pkg/mod", ".m2/repository")
PROGRAM_FOLDERS = ("bin", "sbin", "shims")
MAX_LINKS = 8


def search_path(path: str, root: Path, folder: str) -> str:
    """The submitter's PATH, led by the project's own virtualenv if they had none active."""
    entries = [entry for entry in path.split(os.pathsep) if entry.startswith("/")]
    places = dict.fromkeys((root / folder, root))
    if not any(Path(entry).parent.joinpath("pyvenv.cfg").exists() for entry in entries if _searchable(entry)):
        own = (place / name for place in places for name in (".venv", "venv"))
        entries[:0] = [str(venv / "bin") for venv in own if (venv / "pyvenv.cfg").exists()][:1]
    entries += [str(tools) for place in places if (tools := place / "node_modules/.bin").is_dir()]
    return os.pathsep.join(dict.fromkeys(entries))


def visible(path: str, root: Path, private: Iterable[Path]) -> list[Path]:
    """What to mount read-only for this PATH, outermost first. Nothing holds the home folder or a `private` one."""
    found = {*_system(), *(Path.home() / name for name in IN_HOME), *_installation(Path(sys.base_prefix, "bin"))}
    for entry in filter(_searchable, path.split(os.pathsep)):
        found |= _for_entry(Path(entry), os.stat(entry).st_mtime_ns, root)
    closed = [f"{folder}/" for folder in (Path.home(), *private)]
    covered: tuple[str, ...] = (f"{root}/",)
    chosen: list[Path] = []
    for place in sorted(found, key=lambda place: place.parts):
        if f"{place}/".startswith(covered) or not _searchable(place):
            continue
        real = os.path.realpath(place).rstrip("/")
        if str(place) in SYSTEM or not any(folder.startswith(f"{real}/") for folder in closed):
            chosen.append(place)
            covered += (f"{place}/",)
    return chosen


def summary(mounts: Iterable[Path]) -> list[str]:
    """For people: the many small files that programs need from /etc are one entry."""
    return [*(str(path) for path in mounts if not path.is_relative_to("/etc")), "public files of /etc"]


@lru_cache(maxsize=1)
def _system() -> list[Path]:
    return [*map(Path, SYSTEM), *(path for name in ETC for path in Path("/etc").glob(name))]


@lru_cache(maxsize=256)
def _for_entry(entry: Path, _changed: int, root: Path) -> frozenset[Path]:
    """The installation that a PATH entry belongs to, and those that its links and its virtualenv point into."""
    found: set[Path] = set()
    pending = [entry, entry.resolve()]
    for folder in pending:
        if folder in found or any(folder.is_relative_to(system) for system in SYSTEM) or not _searchable(folder):
            continue
        found.add(folder)
        # A link in the project may have come with a clone, and must not choose what the box sees.
        links = (item for item in folder.iterdir() if item.is_symlink())
        if folder.is_relative_to(root):
            links = (link for link in links if link.name.startswith("python"))
        if folder in (entry, entry.resolve()) or (folder.parent / "pyvenv.cfg").exists():
            pending += [hop.parent for link in links for hop in _hops(link) if hop.parent.name in PROGRAM_FOLDERS]
    return frozenset(part for folder in found for part in _installation(folder))


def _installation(folder: Path) -> Iterator[Path]:
    yield folder
    prefix = folder.parent
    if folder.name not in PROGRAM_FOLDERS or prefix == Path.home():
        return
    if prefix == Path.home() / ".local":
        yield prefix / "lib"
    elif any(re.fullmatch(r"lib|libexec|versions|installs|registry|pkg", name) for name in os.listdir(prefix)):
        yield from (prefix / part for part in PARTS)


def _hops(link: Path) -> Iterator[Path]:
    for _ in range(MAX_LINKS):
        if not link.is_symlink():
            break
        link = Path(os.path.normpath(link.parent / link.readlink()))
        yield link
    yield link.resolve()


def _searchable(path: str | Path) -> bool:
    return os.access(path, os.R_OK)
