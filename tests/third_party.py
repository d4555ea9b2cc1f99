"""toolz (BSD licence), from its source package, with a bug put into it."""

import tarfile
from pathlib import Path

from longrein.testing import call

PACKAGE = Path(__file__).parent.parent / ".tools/toolz-1.2.0.tar.gz"
SOURCE = "toolz/itertoolz.py"
RIGHT, WRONG = "itertools.islice(seq, 0, None, n)", "itertools.islice(seq, 1, None, n)"
SUITE = "python -m pytest -q"
MEND = call("edit", path=SOURCE, old=WRONG, new=RIGHT)


def commit_with_a_bug(scratch):
    """Makes two commits: the release, and a regression that its own test of `take_nth` catches."""
    with tarfile.open(PACKAGE) as package:
        files = {m.name.partition("/")[2]: package.extractfile(m).read() for m in package if m.isfile()}
    scratch.commit(files, "Release 1.2.0")
    scratch.commit({SOURCE: files[SOURCE].replace(RIGHT.encode(), WRONG.encode())}, "Tidy take_nth")
