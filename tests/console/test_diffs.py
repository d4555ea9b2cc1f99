"""A reviewer sees every character of a patch, under the right name and number."""

import html
import re

from hypothesis import given
from hypothesis import strategies as st

from longrein.console import diffs
from longrein.core.text import plain


def shown(line):

    return html.unescape(re.sub("<[^>]*>", "", line.code))


def test_files_keep_their_names_and_lines_their_numbers(scratch):
    scratch.commit({"old.txt": "same\n" * 5})
    scratch.git("mv", "old.txt", "a b c.txt")
    scratch.write(
        {'größe "x".py': "-- x\ndiff --git a/no b/no\n", "calc.py": "def add(a, b):\n    return 0", "b": b"\0"}
    )
    scratch.git("add", ".")
    diff = diffs.parse(scratch.git("diff", "--cached") + "\n", 100)
    files = {file.path: file for file in diff.files}
    assert list(files) == ["a b c.txt", "b", "calc.py", 'größe "x".py']
    assert (files["a b c.txt"].notes, files["b"].notes) == (["rename from old.txt"], ["new file", "Binary file"])
    numbers = [(line.kind, line.old, line.new) for line in files["calc.py"].lines[1:4]]
    assert numbers == [("same", 1, 1), ("del", 2, None), ("add", None, 2)]
    assert (diff.added, diff.removed, diff.cut) == (3, 1, False)
    assert diffs.parse(scratch.git("diff", "--cached") + "\n", 5).cut


@given(st.text(st.characters(exclude_characters="\r\n")), st.sampled_from(["a.py", "a.html", "a.md", "a.c", "a"]))
def test_highlighting_changes_no_character(text, name):
    (file,) = diffs.parse(f"diff --git a/{name} b/{name}\n@@ -0,0 +1 @@\n+<b>{text}\n", 10).files
    assert shown(file.lines[1]) == plain(f"<b>{text}")
