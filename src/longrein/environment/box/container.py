"""A box made with podman or docker: the programs of a chosen image, no network, and only the mounts on its list."""

import asyncio
import csv
import io
import os
import secrets
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from longrein.core.errors import Fault
from longrein.core.ports import Box
from longrein.environment.box import cgroups
from longrein.environment.box.limits import Allowance, LimitedBox
from longrein.environment.box.link import executor_command
from longrein.environment.box.spec import Mount, Spec
from longrein.environment.box.watch import Watch

PYTHON = "python3"
ENGINE_TIMEOUT_S = 120
HARDENING = (
    *("--rm", "--interactive", "--pull=never", "--network=none", "--read-only", "--hostname=localhost"),
    *("--cap-drop=ALL", "--security-opt=no-new-privileges", "--init=false", "--no-healthcheck"),
    # The other choice is to relabel the user's own files.
    "--security-opt=label=disable",
    # A log would copy every output to a place that no redaction reaches.
    "--log-driver=none",
)
# Both engines pass these on by themselves, and they may hold a password.
_PROXIES = [
    spell(f"{name}_proxy") for name in ("http", "https", "ftp", "all", "no") for spell in (str.lower, str.upper)
]


class Engine(NamedTuple):
    version: str
    # Those that make files in a mount belong to the user.
    user_options: tuple[str, ...]
    controllers: frozenset[str]
    # Whether its containers' processes are ours to watch.
    watchable: bool = False


class Container:
    mounts_toolchain = False

    def __init__(self, name: str, path: str, image: str | None) -> None:
        if not (program := shutil.which(name, path=path)):
            raise Fault(f"The box cannot start: {name} is not installed.")
        if not image:
            raise Fault(f"The box cannot start: {name} needs an `image` in config.toml. `longrein init` proposes one.")
        self._name, self._program, self._image = name, program, image

    def has_overlays(self) -> bool:
        return False

    async def start(self, spec: Spec) -> Box:
        try:
            engine = await asyncio.to_thread(_engine, self._program)
            id, path = await asyncio.to_thread(self._inspect)
            versions = {self._name: engine.version, "image": self._image, "image id": id}
            box = ContainerBox(self._name, self._program, engine, spec.allowance, versions)
            options = (*HARDENING, *engine.user_options, *box.options, *_mounts(spec), *_variables(spec, path))
            python, *arguments = executor_command(PYTHON)
            argv = [self._program, "run", *options, f"--workdir={spec.folder}", f"--entrypoint={python}", id]
            await box.start([*argv, *arguments], env=os.environ)
        except Fault as error:
            advice = f" The image must have {PYTHON}, bash, git and ripgrep." if PYTHON in str(error) else ""
            raise Fault(f"The box cannot start: {str(error).rstrip('.')}.{advice}") from None
        return box

    def _inspect(self) -> tuple[str, str]:
        """The image's id, and its PATH."""
        try:
            image = _ask(self._program, "image", "inspect", self._image)[0]
        except Fault as error:
            raise Fault(f"{error}. Build the image, or get it with `{self._name} pull {self._image}`") from None
        variables = dict(entry.partition("=")[::2] for entry in image["Config"].get("Env") or ())
        return image["Id"], variables.get("PATH", "/usr/local/bin:/usr/bin:/bin")


class ContainerBox(LimitedBox):
    def __init__(self, kind: str, program: str, engine: Engine, allowance: Allowance, versions: dict[str, str]) -> None:
        limits, memory = allowance.limits, allowance.memory_bytes
        known = {
            "memory": (allowance.memory_words, f"--memory={memory}", f"--memory-swap={memory}"),
            "pids": (allowance.processes_words, f"--pids-limit={limits.processes}"),
            # Not `--cpus`, which docker refuses above the number that the machine has.
            "cpu": (allowance.cpus_words, f"--cpu-quota={int(limits.cpus * cgroups.PERIOD_US)}"),
        }
        held = {name: parts for name, parts in known.items() if name in engine.controllers}
        self._outside = Watch(allowance, held, possible=engine.watchable)
        super().__init__(kind, PYTHON, allowance, versions, (allowance.temporary_words, *self._outside.in_force))
        self._program, self._name = program, f"longrein-{secrets.token_hex(8)}"
        self.options = [f"--name={self._name}", *(option for _, *options in held.values() for option in options)]
        # A container sees its own group here, wherever its engine runs.
        self._counters = {
            f"{folder}/{file}": held[name][0]
            for name in held.keys() & cgroups.COUNTERS.keys()
            for folder in (cgroups.ROOT, cgroups.ROOT / name)
            for file in cgroups.COUNTERS[name]
        }

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        await super().start(argv, env=env, fds=fds)
        try:
            if self._outside.needed:
                (found,) = await asyncio.to_thread(_ask, self._program, "container", "inspect", self._name)
                self._outside.begin(found["State"]["Pid"], own_users=os.getuid() != 0)
        except BaseException:
            await self.close()
            raise

    async def exceeded(self) -> str | None:
        for path, words in list(self._counters.items()):
            try:
                if cgroups.was_hit(await self.read(path, 4096)):
                    return words
            except FileNotFoundError:
                self._counters.pop(path, None)
            except OSError, Fault:
                break
        return self._outside.exceeded()

    async def release(self) -> None:
        # A container outlives a client that did not end well.
        if self._process.returncode:
            with suppress(Fault):
                await asyncio.to_thread(_run, self._program, "rm", "--force", self._name)


def _mounts(spec: Spec) -> Iterator[str]:
    for folder in spec.temporary:
        yield f"--tmpfs={folder}:rw,exec,mode=1777,size={spec.allowance.temporary_bytes}"
    mounts = [mount for mount in spec.mounts if isinstance(mount, Mount)]
    for mount in mounts:
        # The engine would make a missing mount point as root, or fail to in a read-only mount.
        for outer in mounts:
            if outer.writable and Path(mount.target).parent == Path(outer.target) and mount.source.is_dir():
                with suppress(FileExistsError):
                    (outer.source / Path(mount.target).name).mkdir()
        fields = ["type=bind", f"source={mount.source}", f"target={mount.target}"]
        line = io.StringIO()
        csv.writer(line).writerow(fields if mount.writable and not spec.read_only else [*fields, "readonly"])
        yield f"--mount={line.getvalue().removesuffix(csv.excel.lineterminator)}"


def _variables(spec: Spec, image_path: str) -> Iterator[str]:
    """Of the submitter's PATH, only what lies in a mount is there."""
    mounted = [e for e in spec.env["PATH"].split(":") if any(Path(e).is_relative_to(m.target) for m in spec.mounts)]
    variables = dict.fromkeys(_PROXIES, "") | spec.env | {"PATH": ":".join([*mounted, image_path])}
    return (f"--env={name}={value}" for name, value in variables.items())


@cache
def _engine(program: str) -> Engine:
    """By what it says, not by its name: `docker` may well be podman."""
    info, own = _ask(program, "info", "--format={{json .}}"), f"--user={os.getuid()}:{os.getgid()}"
    if host := info.get("host"):
        options = (own, "--read-only-tmpfs=false", *["--userns=keep-id"] * host["security"]["rootless"])
        controllers = frozenset(host.get("cgroupControllers") or ())
        return Engine(info["version"]["Version"], options, controllers, not host["serviceIsRemote"])
    if not info.get("ServerVersion"):
        raise Fault(" ".join(info.get("ServerErrors") or ["the engine does not answer"]))
    rootless = any("rootless" in option for option in info.get("SecurityOptions") or ())
    flags = {"memory": "MemoryLimit", "pids": "PidsLimit", "cpu": "CpuCfsQuota"}
    controllers = frozenset(name for name, flag in flags.items() if info.get(flag))
    return Engine(info["ServerVersion"], ("--user=0:0" if rootless else own,), controllers)


def _ask(*argv: str) -> Any:
    try:
        return msgspec.json.decode(_run(*argv))
    except msgspec.DecodeError:
        raise Fault(f"`{' '.join(argv)}` did not answer in JSON") from None


def _run(*argv: str) -> bytes:
    try:
        done = subprocess.run(argv, capture_output=True, stdin=subprocess.DEVNULL, timeout=ENGINE_TIMEOUT_S)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Fault(str(error)) from None
    if done.returncode:
        raise Fault(done.stderr.decode(errors="replace").strip()[-500:])
    return done.stdout
