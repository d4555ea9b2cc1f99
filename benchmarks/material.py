"""Inputs made from real source: the standard library of the Python that runs the benchmark."""

import itertools
import sysconfig
from collections.abc import Iterator
from pathlib import Path

from longrein.testing import Scratch

FILES_IN_A_FOLDER = 20
MAX_FILE_BYTES = 40_000


def sources() -> Iterator[bytes]:
    library = Path(sysconfig.get_path("stdlib"))
    return (path.read_bytes() for path in sorted(library.rglob("*.py")) if "site-packages" not in path.parts)


def pieces(count: int, size: int = 2048) -> list[bytes]:
    """Distinct pieces, each from another file."""
    return list(
        itertools.islice((text[size : 2 * size] for text in sources() if text[2 * size :] and text.isascii()), count)
    )


def large_repository(scratch: Scratch, files: int) -> None:
    texts = itertools.cycle(text[:MAX_FILE_BYTES] for text in sources())
    for number, text in zip(range(files), texts, strict=False):
        folder = number // FILES_IN_A_FOLDER
        scratch.write({f"src/{folder // 40}/{folder % 40}/f{number}.py": b"# %d\n%s" % (number, text)})
    scratch.write({".gitignore": "*.o\n", "notes.txt": ""})
    scratch.git("add", ".")
    scratch.git("-c", "gc.auto=0", "commit", "--quiet", "-m", "Import")
