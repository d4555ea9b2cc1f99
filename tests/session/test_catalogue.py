import pytest

from longrein.core.ports import VerbSchema
from longrein.session.catalogue import Catalogue
from longrein.session.verb import Verb

TOOLS = {
    "write": "Create a file, or an issue of a magazine.",
    "github.create_issue_comment": "Create a comment on an issue. The issue must have been created.",
    "github.create_issue": "Opens one.",
    "cloud.listS3Buckets": "",
    "cloud.getDNSRecords": "",
    "db.query": "Runs SQL on PostgreSQL.",
    "city.forecast": "查询城市天气预报",
}


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("create_issue", "github.create_issue"),
        ("GitHub comment", "github.create_issue_comment"),
        ("buckets", "cloud.listS3Buckets"),
        ("dns records", "cloud.getDNSRecords"),
        ("postgresql", "db.query"),
        ("天气", "city.forecast"),
        ("buckets " * 30_000, "cloud.listS3Buckets"),
    ],
    ids=lambda text: text[:20],
)
def test_a_verb_is_found_however_its_words_are_written(query, first):
    verbs = {name: Verb(VerbSchema(name, about, {}), dict, print, "read") for name, about in TOOLS.items()}
    assert Catalogue(verbs).search(query)[0].name == first
