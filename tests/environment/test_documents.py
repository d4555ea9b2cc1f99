from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrein.environment.documents import extraction
from longrein.environment.documents.library import Library
from longrein.environment.documents.parser import MAX_DOCUMENT_BYTES, Parser
from tests.documents import docx, pdf

REFUNDS = "退款须在购买后三十天内申请。"


@pytest.fixture
def shelf(tmp_path):
    """Writes files, and gives a function that searches them."""
    folder = tmp_path / "shelf"
    folder.mkdir()

    def fill(files):
        for name, content in files.items():
            (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return search

    def search(query):
        hits, _ = Library(tmp_path, lambda source, path: False).search([str(folder)], query, 5)
        return [hit.path.rpartition("/")[2] for hit in hits]

    return fill


@pytest.mark.parametrize(
    ("suffix", "data"),
    [
        (".md", f"\ufeff{REFUNDS}\r\n".encode()),
        (".txt", REFUNDS.encode("utf-16")),
        (".txt", REFUNDS.encode("gbk")),
        (".html", f"<meta charset=gbk><nav>Home</nav><p>{REFUNDS[:3]}<b>{REFUNDS[3:]}<script>x()".encode("gbk")),
        (".docx", docx(REFUNDS[:3], REFUNDS[3:])),
    ],
)
def test_a_document_gives_the_same_text_however_it_was_saved(suffix, data):
    assert [passage.text for passage in extraction.passages(suffix, data)] == [f"{REFUNDS}\n"]


@given(st.lists(st.sampled_from(["word ", "句子。", "\n", "\n\n", "x" * 700]), max_size=300))
def test_passages_are_short_and_leave_nothing_out(pieces):
    text = "".join(["start", *pieces])
    found = [passage.text for passage in extraction.passages(".txt", text.encode())]
    assert "".join(found).split() == text.split() and max(map(len, found)) <= extraction.PASSAGE + 1


def test_search_ranks_chinese_and_english(shelf):
    search = shelf(
        {
            "refunds.md": REFUNDS,
            "retreat.md": "团建后退回款项的流程由财务负责。",
            "mixed.md": "使用Redis缓存会话。猫",
            "deploy.md": "Deployments are rolled back automatically.",
            "back.md": "Back up the disk. Bread is rolled.",
            **{f"other{n}.md": "The office is closed. 办公室关闭。" for n in range(5)},
        }
    )
    assert search("如何申请退款") == ["refunds.md"] and search("redis") == search("缓存") == search("猫") == [
        "mixed.md"
    ]
    assert search("rolling back a deployment") == ["deploy.md", "back.md"]
    assert search('disk" NEAR( * -') == ["back.md"] and search('"') == []


def test_search_follows_files_that_change_or_go(shelf, tmp_path):
    search = shelf({"a.md": "apples", "b.md": "apples and pears"})
    assert search("apples") == ["a.md", "b.md"]
    shelf({"a.md": "quinces"})
    (tmp_path / "shelf/b.md").unlink()
    assert (search("apples"), search("quinces")) == ([], ["a.md"])


def test_a_hostile_document_is_refused_and_the_next_is_read(tmp_path):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    files = {
        "broken.pdf": pdf("text")[:40],
        "bomb.docx": docx("x" * (extraction.MAX_UNPACKED_BYTES + 1)),
        "laughs.docx": docx("&e9;", doctype=f'<!DOCTYPE d [<!ENTITY e0 "ha">{entities}]>'),
        "slow.html": b"<div>" * 1_000_000,
        "huge.txt": b"",
        "fine.pdf": pdf("One", "Two"),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(MAX_DOCUMENT_BYTES + 1)
    with closing(Parser(seconds=1)) as hasty:
        assert hasty.parse(tmp_path / "slow.html") == "parsing it took more than 1 s"
        assert hasty.parse(tmp_path / "huge.txt") == "it is larger than 50 MB"
        (tmp_path / "next.md").write_text("Next")
        assert hasty.parse(tmp_path / "next.md") == [extraction.Passage("Next\n")]
    with closing(Parser()) as parser:
        broken, bomb, laughs, fine = (
            parser.parse(tmp_path / name) for name in files if name[:4] not in ("slow", "huge")
        )
    assert isinstance(broken, str) and "unpacks to more" in bomb and "amplification" in laughs
    assert [(passage.text, passage.page) for passage in fine] == [("One\n", 1), ("Two\n", 2)]


def test_numbers_read_as_the_document_shows_them():
    raised = '</w:t></w:r><w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6'
    moved = "</w:t></w:r><w:moveFrom><w:r><w:t>0</w:t></w:r></w:moveFrom><w:r><w:t>"
    word = docx("3</w:t><w:noBreakHyphen/><w:t>5", moved, " of 10", raised)
    page = b'<meta charset="iso-8859-1"><p>3-<del>4</del><ins>5</ins> of 10<sup>6</sup>'
    for suffix, data in ((".docx", word), (".html", page)):
        assert extraction.passages(suffix, data)[0].text == "3-5 of 10^6\n"
    assert "It\u2019s 5 €" in extraction.passages(".html", page + b" It\x92s 5 \x80")[0].text
