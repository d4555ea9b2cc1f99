"""Runs a project's set-up command in a box of its own, and keeps what it makes for every later box."""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec

from longrein.core.bash import strict
from longrein.core.config import Project
from longrein.core.contract import Contract
from longrein.core.errors import Fault
from longrein.core.scope import matcher
from longrein.core.text import one_line
from longrein.environment import bases
from longrein.environment.box import commands
from longrein.environment.opening import OpenBox
from longrein.environment.outfit import Outfit
from longrein.environment.workspace import Prepared
from longrein.settings.places import Places
from longrein.trees.disk import remove_folder
from longrein.trees.objects import FOLDER, Objects
lazy from longrein.environment.network.egress import Warden

KEPT = 8
_LIST = "made.json"
_running: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class SetupFailed(Fault):
    def __init__(self, command: str, output: str, timed_out: bool) -> None:
        how = "timed out" if timed_out else "failed"
        super().__init__(f"The set-up command `{command}` {how}: {one_line(output[-600:], 600) or 'it said nothing'}")
        self.output = output


def changed(objects: Objects, contract: Contract, old: str, tree: str) -> tuple[str, ...]:
    """The files that say what a project depends on, among those that differ."""
    return tuple(filter(_bears_on_set_up(contract.settings), objects.paths(old, tree)))


async def set_up(
    places: Places, contract: Contract, tree: str, warden: Warden, report: Callable[[str, commands.Ran], str]
) -> Prepared | None:
    """What the set-up makes for this tree. `report` is told of each run, and returns its output as it may be shown."""
    if not contract.settings.setup:
        return None
    tree, folder = await asyncio.to_thread(place, places, contract, tree)
    async with _running.setdefault(folder, asyncio.Lock()):
        if not folder.exists():
            bare = msgspec.structs.replace(contract.snapshot, carried=(), folder="")
            outfit = Outfit(warden, contract.registries, contract.settings.setup_hosts)
            box = await OpenBox.open(
                places, msgspec.structs.replace(contract, snapshot=bare), tree, checks=True, outfit=outfit
            )
            try:
                ran = await box.run(commands.shell(strict(contract.settings.setup)), contract.settings.check_timeout_s)
                await box.stop()
                output = report(tree, ran)
                if ran.exit_code:
                    raise SetupFailed(contract.settings.setup, output, ran.timed_out)
                await asyncio.to_thread(_keep, box, folder)
            finally:
                await box.close()
        folder.touch()
        return Prepared(folder / "files", msgspec.json.decode((folder / _LIST).read_bytes(), type=tuple[str, ...]))


def _bears_on_set_up(settings: Project) -> Callable[[str], bool]:
    """A test for the dependency files, and for any file that the command itself names."""
    listed = matcher(settings.dependency_files)
    named = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", settings.setup or "")}
    return lambda path: path in named or bool(listed(path))


def place(places: Places, contract: Contract, tree: str) -> tuple[str, Path]:
    """The tree to run on, and where the result is kept. What ran an agent's code is never used for another tree."""
    settings, snapshot = contract.settings, contract.snapshot
    objects = Objects.of(places.project(snapshot.root))
    is_lock_file, scope = _bears_on_set_up(settings), contract.scope
    locks: object = tree
    if not changed(objects, contract, snapshot.tree, tree):
        tree = snapshot.tree
        locks = [(path, item.id) for path, item in objects.files(tree) if is_lock_file(path)]
    how = [settings.setup, settings.setup_hosts, settings.env, settings.mounts, settings.box, settings.image]
    key = msgspec.json.encode([locks, how, contract.path, scope.read, scope.hide, scope.reveal])
    return tree, objects.project / "setups" / hashlib.sha256(key).hexdigest()[:32]


def _keep(box: OpenBox, folder: Path) -> None:
    workspace = box.workspace
    workspace.capture()
    made = list(_untracked(workspace.objects, workspace.visible, workspace.layer, ""))
    folder.parent.mkdir(exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=workspace.folder))
    (draft / "files").mkdir()
    for path in made:
        (draft / "files" / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace.layer / path).rename(draft / "files" / path)
    (draft / _LIST).write_bytes(msgspec.json.encode(made))
    try:
        draft.rename(folder)
    except OSError:
        if not folder.exists():  # Otherwise another process was quicker.
            raise
        remove_folder(draft)
    for old in sorted(folder.parent.iterdir(), key=lambda other: other.stat().st_mtime)[:-KEPT]:
        bases.discard(old)


def _untracked(objects: Objects, tree: str, layer: Path, prefix: str) -> Iterator[str]:
    """The topmost files and folders that are no part of the tree. Links are not followed, and not kept."""
    items = objects.items(tree)
    for entry in sorted(os.scandir(layer / prefix), key=lambda entry: entry.name):
        item, is_folder = items.get(entry.name), entry.is_dir(follow_symlinks=False)
        if item and item.mode == FOLDER and is_folder:
            yield from _untracked(objects, item.id, layer, f"{prefix}{entry.name}/")
        elif not item and entry.name != ".git" and (is_folder or entry.is_file(follow_symlinks=False)):
            yield prefix + entry.name + "/" * is_folder
