"""Writes files of a tree into a folder on the host, and removes such folders."""

import os
import shutil
import stat
from pathlib import Path

from longrein.trees.objects import EXECUTABLE, SYMLINK, Item, Objects


def put(objects: Objects, path: Path, item: Item) -> None:
    """Replaces what is at `path`, following no link there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir() and not path.is_symlink():
        path.rmdir()
    path.unlink(missing_ok=True)
    data = objects.read(item.id)
    if item.mode == SYMLINK:
        os.symlink(data, path)
        return
    mode = 0o777 if item.mode == EXECUTABLE else 0o666
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)


def remove_folder(folder: Path) -> None:
    """An overlay's work folder has mode 000, and so may anything that a command left behind."""
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
