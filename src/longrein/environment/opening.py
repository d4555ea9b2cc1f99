"""Opens a box around a new workspace, as a contract says."""

import asyncio
import os
import stat
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from longrein.core.contract import Contract
from longrein.core.errors import Fault
from longrein.core.events import BoxOpened
from longrein.core.ports import Box
from longrein.core.scope import Scope
from longrein.environment import toolchain
from longrein.environment.box import commands, kinds
from longrein.environment.box.limits import Allowance
from longrein.environment.box.spec import BoxKind, Mount, Spec
from longrein.environment.history import History
from longrein.environment.outfit import Outfit
from longrein.environment.workspace import Capture, Prepared, Workspace
from longrein.settings.places import Places
from longrein.trees.objects import FOLDER, Change, Objects

# Nobody is there to answer an editor, a pager or a prompt.
UNATTENDED = {
    **dict.fromkeys(("EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"), "true"),
    **dict.fromkeys(("PAGER", "GIT_PAGER"), "cat"),
    "GIT_TERMINAL_PROMPT": "0",
    "CI": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
    "LANG": "C.UTF-8",
    # Python trusts a cached file of the same size and second, which hides a quick second edit.
    "PYTHONDONTWRITEBYTECODE": "1",
    "UV_OFFLINE": "1",
}
COMMITS_TIMEOUT_S = 10


class OpenBox:
    """A box and its workspace."""

    def __init__(self, kind: BoxKind, box: Box, workspace: Workspace, history: History, spec: Spec) -> None:
        self.box, self.workspace, self.spec, self._stopped = box, workspace, spec, False
        self.kind = kind
        self._outfit: Outfit | None = None
        self._listing = history.listing
        self._history = asyncio.ensure_future(asyncio.to_thread(history.fill))

    @classmethod
    async def open(
        cls,
        places: Places,
        contract: Contract,
        tree: str,
        *,
        checks: bool = False,
        whole: bool = False,
        outfit: Outfit | None = None,
        prepared: Prepared | None = None,
    ) -> OpenBox:
        """A box for `checks` is writable whatever the role. With `whole`, it also has the tree's hidden files."""
        kind = kinds.choose(places, contract)
        preparing = asyncio.ensure_future(
            asyncio.to_thread(_prepare, places, contract, tree, kind, checks, whole, prepared)
        )
        try:
            workspace, history, spec = await asyncio.shield(preparing)
            opened = cls(kind, await kind.start(spec), workspace, history, spec)
        except BaseException:
            # A thread cannot be cancelled; what it is making must still be removed.
            await asyncio.wait([preparing])
            if not preparing.exception():
                await asyncio.to_thread(preparing.result()[0].close)
            raise
        try:
            opened._outfit = outfit
            await opened._fit()
        except BaseException:
            await opened.close()
            raise
        return opened

    @property
    def running(self) -> bool:
        return not (self._stopped or self.box.stopped_at)

    def event(self) -> BoxOpened:
        spec = self.spec
        mounts = (*map(str, spec.mounts), *(f"{path} (read-only)" for path in spec.toolchain))
        profile = (self._outfit and self._outfit.profile) or ("read-only" if spec.read_only else "offline")
        return BoxOpened(self.box.kind, profile, mounts, self.box.limits, self.box.versions)

    async def ready(self) -> Box:
        """The box, once it may run commands."""
        await asyncio.shield(self._history)
        if self.box.stopped_at:
            await self.start()
        return self.box

    async def run(
        self, argv: Sequence[str], timeout_s: float, *, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> commands.Ran:
        return await commands.run(await self.ready(), argv, timeout_s, stdin=stdin, env=env)

    async def capture(self) -> Capture:
        return await asyncio.to_thread(self.workspace.capture)

    async def commits(self) -> bytes:
        """Those that were made in the box, as patches."""
        if not (self.running and (argv := self._listing())):
            return b""
        ran = await self.run(argv, COMMITS_TIMEOUT_S)
        return b"" if ran.exit_code else ran.output

    async def undo(self, capture: Capture) -> None:
        """Puts back what was refused. The captured tree never held it, so nothing rests on this succeeding."""
        objects, root = self.workspace.objects, self.workspace.snapshot.root
        for change, _ in sorted(capture.refused, key=lambda refused: refused[0].old is not None):
            old = change.old
            files = objects.files(old.id, f"{change.path}/") if old and old.mode == FOLDER else []
            for path, item in [(change.path, None if files else old), *files]:
                try:
                    await self.box.write(
                        f"{root}/{path}", objects.read(item.id) if item else b"", item.mode if item else 0
                    )
                except OSError:
                    continue

    async def put(self, changes: Iterable[Change]) -> None:
        """A plain file that keeps its mode is written in place, for the sake of programs that have it open."""
        objects, root = self.workspace.objects, self.workspace.snapshot.root
        for path, old, new in changes:
            in_place = old and new and old.mode == new.mode and stat.S_ISREG(new.mode)
            mode = None if in_place else new.mode if new else 0
            await self.box.write(f"{root}/{path}", objects.read(new.id) if new else b"", mode)

    async def move_to(self, tree: str, scope: Scope) -> None:
        """Makes the files those of `tree`, whatever was done to them. Processes and ignored files stay."""
        if self.spec.read_only:
            return
        self.workspace.scope, objects = scope, self.workspace.objects
        await self.undo(await self.capture())
        if (wanted := objects.visible(tree, scope)) != self.workspace.visible:
            await self.put(objects.changes(self.workspace.visible, wanted))
            await self.capture()

    async def stop(self) -> None:
        """Ends every process, and keeps the workspace."""
        await self.box.close()
        self._stopped = True

    async def start(self) -> None:
        await self.box.close()
        self.box, self._stopped = await self.kind.start(self.spec), False
        await self._fit()

    async def close(self) -> None:
        closing = asyncio.ensure_future(self._close())
        try:
            await asyncio.shield(closing)
        finally:
            await asyncio.wait([closing])  # Even if cancelled meanwhile: nobody else would finish it.

    async def _close(self) -> None:
        await self.stop()
        await asyncio.wait([self._history])
        await asyncio.to_thread(self.workspace.close)

    async def _fit(self) -> None:
        if self._outfit:
            await self._outfit.fit(self.box)


def _prepare(
    places: Places, contract: Contract, tree: str, kind: BoxKind, checks: bool, whole: bool, prepared: Prepared | None
) -> tuple[Workspace, History, Spec]:
    snapshot, scope, root = contract.snapshot, contract.scope, Path(contract.snapshot.root)
    objects = Objects.of(places.project(snapshot.root))
    path = toolchain.search_path(contract.path, root, snapshot.folder)
    name, email = snapshot.author
    identity = {
        f"GIT_{who}_{key}": fact for who in ("AUTHOR", "COMMITTER") for key, fact in (("NAME", name), ("EMAIL", email))
    }
    plain = {name: value for name, _, value in (entry.partition("=") for entry in contract.settings.env)}
    programs = [str(root / folder) for folder in prepared.programs()] if prepared else []
    env = {**UNATTENDED, **identity, **plain, "PATH": os.pathsep.join([*programs, path]), "HOME": str(Path.home())}
    if any(f"/{folder}".endswith("/.venv/") for folder in (*snapshot.carried, *(prepared.paths if prepared else ()))):
        # To uv the workspace's files look new, so `uv run` would build the project again, which takes the network.
        env.setdefault("UV_NO_SYNC", "1")
    extra = [Path(os.path.expanduser(mount)) for mount in contract.settings.mounts]
    for mount in extra:
        real = mount.resolve()
        ours = real.is_relative_to(places.state) or any(f.is_relative_to(real) for f in (*places, places.socket))
        if not mount.is_absolute() or not mount.exists() or ours:
            raise Fault(f"Cannot mount {mount}: it must exist, be absolute, and not hold Longrein's own folders.")
    shown = toolchain.visible(path, root, places) if kind.mounts_toolchain else []
    workspace = Workspace(
        places.made("boxes"),
        objects,
        snapshot,
        tree,
        scope,
        overlays=kind.has_overlays(),
        whole=whole,
        prepared=prepared,
    )
    try:
        history = History(objects, snapshot, scope, workspace.folder)
    except BaseException:
        workspace.close()
        raise
    mounts = [*(Mount(mount, str(mount)) for mount in extra), *workspace.mounts, *history.mounts]
    read_only = not (checks or scope.write)
    folder, allowance = str(root / snapshot.folder), Allowance(contract.settings.box_limits, workspace.folder)
    return workspace, history, Spec(shown, list(places), mounts, read_only, folder, env, allowance)
