"""No box at all, for a machine that is itself a throwaway container. The workspace is still a private copy."""

import os
import platform
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from longrein.core.errors import Fault
from longrein.core.ports import Box
from longrein.environment.box.link import Job, Sink, executor_command
from longrein.environment.box.local import PYTHON, LocalBox
from longrein.environment.box.spec import Mount, Spec

# With no namespace to end, a parent adopts every orphan (prctl 36) and kills them all when the executor has gone.
_KEEPER = """\
import ctypes, glob, os, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
os.setsid()
os.chdir(sys.argv[1])
executor = os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ)
os.close(0), os.close(1)
while os.wait()[0] != executor:
    pass
def parent(stat):
    try:
        return int(open(stat, "rb").read().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0
while left := [int(stat.split("/")[2]) for stat in glob.glob("/proc/[0-9]*/stat") if parent(stat) == os.getpid()]:
    for pid in left:
        os.kill(pid, 9)
    for pid in left:
        os.waitpid(pid, 0)
"""


class Host:
    mounts_toolchain = False

    def has_overlays(self) -> bool:
        return False

    async def start(self, spec: Spec) -> Box:
        if platform.system() != "Linux":
            raise Fault('The box cannot start: box = "host" is for a Linux container. Use docker or podman here.')
        box = HostBox(spec)
        env = {name: box.moved(value) for name, value in spec.env.items()} | box.own_variables(spec)
        keeper = [PYTHON, "-I", "-S", "-c", _KEEPER, box.moved(spec.folder)]
        await box.start([*keeper, *executor_command(PYTHON)], env=env)
        return box


class HostBox(LocalBox):
    """Nothing can be mounted at the checkout's path, so wherever that path is named, the copy's takes its place."""

    def __init__(self, spec: Spec) -> None:
        super().__init__("host", spec.allowance, {"kernel": platform.release()})
        mounts = [mount for mount in spec.mounts if isinstance(mount, Mount) and str(mount.source) != mount.target]
        self._root = next(mount for mount in mounts if Path(spec.folder).is_relative_to(mount.target))
        self._pattern = re.compile(rf"(?<![\w./]){re.escape(self._root.target)}(?![\w.-])")
        for mount in mounts:
            if mount is not self._root and (link := self.moved(mount.target)) != mount.target:
                if not os.path.lexists(link):
                    os.symlink(mount.source, link)
            elif mount is not self._root:
                self._point_git_at(mount, mounts)

    def moved(self, text: str) -> str:
        return self._pattern.sub(lambda _: str(self._root.source), text)

    def own_variables(self, spec: Spec) -> dict[str, str]:
        folders = {name: self._root.source.with_name(name.lower()) for name in ("HOME", "TMPDIR")}
        for folder in folders.values():
            folder.mkdir(exist_ok=True)
        imports = [*self._editable(spec.env["PATH"]), *filter(None, [spec.env.get("PYTHONPATH")])]
        return {name: str(folder) for name, folder in folders.items()} | {"PYTHONPATH": self.moved(":".join(imports))}

    def spawn(
        self,
        argv: Sequence[str],
        on_output: Sink,
        *,
        on_errors: Sink | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Job:
        copy, root = os.fsencode(self._root.source), os.fsencode(self._root.target)
        env = {name: self.moved(value) for name, value in (env or {}).items()}
        return super().spawn(
            [*map(self.moved, argv)], lambda data: on_output(data.replace(copy, root)), on_errors=on_errors, env=env
        )

    async def read(self, path: str, limit: int) -> bytes:
        return await super().read(self.moved(path), limit)

    async def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        await super().write(self.moved(path), data, mode)

    def _own_port(self) -> int:
        """Every task shares the machine's ports, so the kernel picks one."""
        return 0

    def _editable(self, path: str) -> Iterator[str]:
        """The folders of the checkout that an editable install imports from. Checks would pass on the wrong code."""
        for prefix in (Path(entry).parent for entry in path.split(":")):
            for site in prefix.glob("lib/python*/*-packages"):
                for file in site.glob("*.pth"):
                    yield from filter(self._pattern.match, file.read_text(errors="replace").splitlines())
                for file in site.glob("__editable__*.py"):
                    packages = filter(self._pattern.match, re.findall("'([^']*)'", file.read_text(errors="replace")))
                    yield from map(os.path.dirname, packages)

    @staticmethod
    def _point_git_at(shared: Mount, mounts: list[Mount]) -> None:
        for alternates in (
            mount.source / "objects/info/alternates" for mount in mounts if mount.target.endswith("/.git")
        ):
            if alternates.is_file():
                alternates.write_text(alternates.read_text().replace(shared.target, str(shared.source)))
