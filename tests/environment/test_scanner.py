"""What a scanner remembers between scans never changes what it finds."""

import os
import random
import shutil
import time
from contextlib import suppress

import pytest

from longrein.environment.scanner import TICK_NS, Scanner
from longrein.trees.git import EMPTY_TREE
from longrein.trees.objects import FILE, Item, Objects

FOLDERS = ["a", "a/b", "a/b/c", "d"]
FILES = [f"{folder}/{name}" for folder in FOLDERS for name in ("kept.c", "new.c", "built.o", "more.o")]


def write(layer, chance):
    (file := layer / chance.choice(FILES)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(str(chance.randrange(10)))


def remove_file(layer, chance):
    (layer / chance.choice(FILES)).unlink()


def remove_folder(layer, chance):
    shutil.rmtree(layer / chance.choice(FOLDERS))


def cover(layer, chance):
    """As the overlay marks a folder that was removed and made again."""
    os.setxattr(layer / chance.choice(FOLDERS), "user.overlay.opaque", b"y")


@pytest.mark.parametrize("seed", range(4))
def test_a_scan_after_any_change_agrees_with_a_first_one(tmp_path, seed):
    chance, objects = random.Random(seed), Objects(tmp_path)
    (layer := tmp_path / "layer").mkdir()
    texts = {".gitignore": b"*.o\n"} | {f"{folder}/kept.c": b"old" for folder in FOLDERS}
    base = objects.edit(EMPTY_TREE, {path: Item(FILE, objects.store(text)) for path, text in texts.items()})
    scanner, trees = Scanner(objects, str(layer), base, base, base, []), set()
    for _ in range(80):
        with suppress(FileNotFoundError):
            chance.choice([write, write, write, remove_file, remove_folder, cover])(layer, chance)
        time.sleep(chance.choice([0, 1.5 * TICK_NS / 1e9]))
        trees.add(tree := scanner.scan())
        assert tree == Scanner(objects, str(layer), base, base, base, []).scan()
    assert len(trees) > 10
