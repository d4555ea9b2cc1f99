import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrein.core.errors import Problem
from longrein.testing import call
from longrein.verbs.editing import replace_once
from tests.calc import DONE, run

FILES = {
    "gbk.txt": "第一行 word 表示\r\n第二行\n".encode("gbk"),
    "latin.txt": "café word ñ\n".encode("latin-1"),
    "bom.txt": "\ufeffword é".encode(),
    "crlf.txt": b"one\r\nword\r\nthree\n\r",
    "utf16.txt": "é word\r\n".encode("utf-16"),
}


def test_one_word_is_edited_and_every_other_byte_is_delivered_as_it_was(scratch):
    scratch.commit(FILES)
    edits = [call("edit", path=name, old="word", new="term") for name in FILES]
    scratch.git("checkout", "-q", run(scratch, [edits, DONE], "--no-check", exit=0)["branch"])
    for name, data in FILES.items():
        encoding = "utf-16-le" if name == "utf16.txt" else "ascii"
        assert (scratch.repo / name).read_bytes() == data.replace("word".encode(encoding), "term".encode(encoding))


@given(before=st.binary(), after=st.binary(), new=st.text("abc \t"))
def test_all_bytes_around_an_edit_stay(before, after, new):
    assert replace_once(b"#" + before + b"<mark>" + after, "<mark>", new)[0] == b"#" + before + new.encode() + after


@given(lines=st.lists(st.text("abé", min_size=1), min_size=1), end=st.sampled_from(["\n", "\r\n"]))
def test_new_lines_end_as_the_files_own_do(lines, end):
    edited, _ = replace_once(f"first{end}<a{end}b>{end}".encode(), "<a\nb>", "\n".join(lines))
    assert edited.decode() == end.join(["first", *lines, ""])


@pytest.mark.parametrize(
    ("data", "old", "new", "words"),
    [(b"aaa", "aa", "b", "2 times"), (b"a", "b", "c", "not in the file"), (b"caf\xe9", "caf", "é", "not UTF-8")],
)
def test_an_edit_that_could_go_wrong_is_refused(data, old, new, words):
    with pytest.raises(Problem, match=words):
        replace_once(data, old, new)


def test_a_byte_that_is_not_text_is_written_as_read_shows_it():
    assert replace_once(b"caf\xe9 au lait", "caf\\xe9", "th\\xe9")[0] == b"th\xe9 au lait"
