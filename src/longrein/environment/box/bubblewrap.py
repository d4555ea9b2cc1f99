"""A box made with bubblewrap: its own namespaces, no network, and only the mounts on its list."""

import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from longrein.core.errors import Fault
from longrein.core.ports import Box
from longrein.environment.box import seccomp
from longrein.environment.box.link import executor_command
from longrein.environment.box.local import PYTHON, LocalBox
from longrein.environment.box.spec import Mount, Overlay, Spec
from longrein.trees.disk import remove_folder

HARDENING = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--die-with-parent", "--new-session"),
    *("--cap-drop", "ALL", "--clearenv", "--as-pid-1", "--hostname", "localhost"),
)
ADVICE = {
    "RTM_NEWADDR|uid map: Permission denied": (
        "AppArmor keeps bubblewrap from making a user namespace. As root: apt-get install apparmor-profiles && "
        "cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && systemctl reload apparmor"
    ),
    "new namespace|Creating new namespace": "Allow user namespaces: sysctl -w user.max_user_namespaces=15000",
    "Unknown option": "Install bubblewrap 0.8 or newer.",
}


class Bubblewrap:
    mounts_toolchain = True

    def __init__(self, path: str, scratch: Path) -> None:
        """`path` is where to look for the program, and `scratch` is on the disk that workspaces will use."""
        program = shutil.which("bwrap", path=path)
        if not program:
            raise Fault(
                "The box cannot start: bubblewrap is not installed (Debian, Ubuntu: apt-get install bubblewrap)."
            )
        self._program, self._scratch = program, scratch

    def has_overlays(self) -> bool:
        return _overlays_work(self._program, self._scratch)

    async def start(self, spec: Spec) -> Box:
        versions = {"bubblewrap": _version(self._program), "kernel": platform.release()}
        box = LocalBox("bubblewrap", spec.allowance, versions, "seccomp", spec.allowance.temporary_words)
        try:
            with tempfile.TemporaryFile(buffering=0) as filter:
                filter.write(seccomp.program())
                filter.seek(0)
                executor = executor_command(PYTHON, known_good=True)
                argv = [self._program, *_options(spec), "--seccomp", str(filter.fileno()), *executor]
                await box.start(argv, env={}, fds=[filter.fileno()])
        except Fault as error:
            advice = "".join(f" {text}" for symptom, text in ADVICE.items() if re.search(symptom, str(error)))
            raise Fault(f"The box cannot start: {str(error).rstrip('.')}.{advice}") from None
        return box


def _options(spec: Spec) -> Iterator[str]:
    yield from (*HARDENING, "--proc", "/proc", "--dev", "/dev")
    for folder in spec.temporary:
        yield from ("--size", str(spec.allowance.temporary_bytes), "--tmpfs", folder)
    for path in spec.toolchain:
        is_alias = path.parent == Path("/") and path.is_symlink()
        yield from ("--symlink", os.readlink(path), str(path)) if is_alias else ("--ro-bind", str(path), str(path))
    shown = tuple(f"{path}/" for path in spec.toolchain)
    for path in spec.masked:
        if f"{path}/".startswith(shown) and path.is_dir():
            yield from ("--size", "4096", "--tmpfs", str(path))
    for mount in spec.mounts:
        match mount:
            case Overlay(lower, upper, work, target):
                yield from ("--overlay-src", str(lower), "--overlay", str(upper), str(work), target)
            case Mount(source, target, writable):
                yield from ("--bind" if writable else "--ro-bind", str(source), target)
    for target in ("/dev", "/", *(mount.target for mount in spec.mounts if spec.read_only)):
        yield from ("--remount-ro", target)
    for name, value in spec.env.items():
        yield from ("--setenv", name, value)
    yield from ("--chdir", spec.folder)


@cache
def _version(program: str) -> str:
    return subprocess.run([program, "--version"], capture_output=True, text=True).stdout.strip().rpartition(" ")[2]


@cache
def _overlays_work(program: str, scratch: Path) -> bool:
    """They need bubblewrap 0.11, Linux 5.11, and a disk that is not itself an overlay or a network mount."""
    folder = Path(tempfile.mkdtemp(prefix="probe-", dir=scratch))
    try:
        lower, upper, work = (tempfile.mkdtemp(dir=folder) for _ in range(3))
        os.setxattr(upper, "user.longrein", b"")
        os.mknod(f"{upper}/removed", 0o020000, 0)
        options = ["--unshare-user", "--ro-bind", "/", "/", "--overlay-src", lower, "--overlay", upper, work, lower]
        return subprocess.run([program, *options, "/bin/sh", "-c", ":"], capture_output=True).returncode == 0
    except OSError:
        return False
    finally:
        remove_folder(folder)
