import datetime
import re
from pathlib import Path

import pytest

from longrein.testing import call, finish
from tests.calc import GIVE_UP, role
from tests.documents import docx, pdf

PYTHON_DOCS = Path("/usr/share/doc/python3/html").resolve()
REFUNDS = "Refunds are paid within thirty days."
READ = call("read_source", path="policy.md")


@pytest.fixture
def kb(scratch, tmp_path):
    files = {
        "kb/policy.md": f"# Policy\n\n{REFUNDS.replace(' within', chr(10) + 'within')}\n",
        "kb/handbook.pdf": pdf("Welcome.", "Travel is booked by the office."),
        "kb/假期.docx": docx("年假为每年十五个工作日。"),
        "kb/broken.pdf": "not a PDF",
        "kb/private/pay.md": "CANARY refunds",
        "kb-other/secret.md": "CANARY refunds",
    }
    scratch.write(files, tmp_path)
    (tmp_path / "kb/link.md").symlink_to(tmp_path / "kb-other/secret.md")
    (tmp_path / "kb/linked").symlink_to(tmp_path / "kb-other")
    return tmp_path / "kb"


def report(*citations):
    claims = [{"claim": "It is <so>.", "citations": [{"source": str(s), "passage": p}]} for s, p in citations]
    return {"answer": "See below.", "claims": claims}


def answer(*citations):
    return finish("answered", result=report(*citations))


def ask(scratch, source, script, *options, exit):
    scratch.model.script(script)
    sources = ("--source", str(source)) if source else ()
    return scratch.json("run", "What are the rules?", "--role", "report", *sources, *options, exit=exit)


def said(model):
    return [message.text for message in model.requests[-1].messages if message.role == "tool"]


@pytest.mark.slow
def test_a_question_over_the_python_documentation(scratch, model, kb):
    def cite_what_was_found(request):
        source, passage = re.search(
            r"^## (\S+), passage \d+\n(?s:.*?)(Decorator to wrap.{40})", request.text, re.M
        ).groups()
        return answer((source, passage))

    search = call("search_sources", query="decorator to wrap a function with a memoizing callable")
    outside = call("read_source", path=str(kb / "policy.md"))
    invented = answer(("library/functools.html", "The cache is written to disk between runs."))
    model.script([call("list_sources"), search, outside, invented, cite_what_was_found])
    id = scratch.json("run", "How do I memoize?", "--role", "report", "--source", str(PYTHON_DOCS), "-d")["id"]
    scratch.until(lambda: model.requests[4:], 170)
    task = scratch.json("wait", id, exit=0)
    listed, found, refused, _ = said(model)
    assert int(re.search(r"of ([\d,]+) documents", listed)[1].replace(",", "")) >= 500
    assert "functools" in found.partition("\n")[0] and "Not searched" not in found
    assert "outside the folders" in refused and len(task["refusals"]) == 1
    assert "has read no such passage" in model.requests[-1].last
    assert task["verified"] and "functools" in task["result"]["claims"][0]["citations"][0]["source"]


def test_each_claim_gets_its_source_passage_and_time_of_reading(scratch, model, kb):
    cited = report(
        ("policy.md", REFUNDS), (kb / "handbook.pdf", "Travel is booked"), ("假期.docx", "年假为每年十五个工作日")
    )
    cited["claims"][0]["citations"][0] |= {"read_at": "1999", "page": 7}
    looks = [READ, call("search_sources", query="travel booking"), call("search_sources", query="年假有几天")]
    task = ask(scratch, kb, [looks, finish("answered", result=cited)], exit=0)
    policy, handbook, _ = (claim["citations"][0] for claim in task["result"]["claims"])
    read_at = scratch.events(task["id"], "consulted")[0]["at"]
    assert task["verified"] and "shell" not in model.requests[0].verbs and "broken.pdf (" in said(model)[1]
    assert (policy["source"], policy.get("page"), handbook["page"]) == (str(kb / "policy.md"), None, 2)
    assert datetime.datetime.fromisoformat(policy["read_at"]).timestamp() == pytest.approx(read_at, abs=30)
    text = scratch.cli("report", task["id"]).stdout
    assert "- It is \\<so>. [1]" in text and f"2. {kb}/handbook.pdf, page 2, read {handbook['read_at']}" in text


@pytest.mark.parametrize(
    ("looks", "citation"),
    [
        ([READ], ("policy.md", "Refunds are paid within ninety days.")),
        ([call("list_sources")], ("policy.md", REFUNDS)),
        ([call("search_sources", query="refunds travel")], ("handbook.pdf", REFUNDS)),
        ([READ], ("policy.md", "passages 1-1 of 1")),
        ([READ], ("policy.md", "R e f   u n d")),
    ],
    ids=["invented", "never read", "from another source", "not the document's words", "too short"],
)
def test_a_citation_that_does_not_hold_fails_the_task(scratch, kb, looks, citation):
    task = ask(scratch, kb, [looks, *[answer(citation)] * 4], exit=1)
    assert (task["cause"], task["result"]) == ("check_failed", None) and citation[0] in task["summary"]
    assert scratch.cli("report", task["id"]).returncode == 2


def test_nothing_outside_the_lease_or_hidden_in_it_is_read(scratch, model, kb):
    paths = ["../kb-other/secret.md", f"{kb}-other/secret.md", "link.md", "linked/secret.md", "private/pay.md"]
    looks = [*(call("read_source", path=path) for path in paths), call("search_sources", query="refunds")]
    ask(scratch, kb, [looks, GIVE_UP], exit=3)
    assert "private/pay.md, passage" in said(model)[-1], "now it is in the index"
    task = ask(scratch, kb, [looks, GIVE_UP], *role(scratch, "extends: report\nhide: [private/]"), exit=3)
    assert len(task["refusals"]) == 5 and "CANARY" not in model.requests[-1].text


def test_a_revoked_source_can_be_neither_read_nor_cited(scratch, model, kb):
    def revoking(request):
        scratch.json("revoke", scratch.json("ls")[0]["id"], f"source:{kb}")
        return [READ, call("search_sources", query="refunds"), call("list_sources")]

    task = ask(scratch, kb, [READ, revoking, answer(("policy.md", REFUNDS)), GIVE_UP], exit=3)
    assert len(task["refusals"]) == 3 and all(f"revoked source:{kb}" in text for text in said(model)[1:4])
    assert "Verification failed" in model.requests[-1].last and "revoked" in model.requests[-1].last


def test_by_default_the_source_is_the_working_folder_without_what_git_ignores(scratch, model):
    scratch.commit({".gitignore": "*.local.md\nsite/\n", "guide.md": "Public"})
    scratch.write({"mine.local.md": "CANARY", "site/built.html": "Built"})
    ask(scratch, None, [[call("list_sources"), call("read_source", path="mine.local.md")], GIVE_UP], exit=3)
    assert said(model)[0] == f"{scratch.repo}/guide.md" and said(model)[1].startswith("Refused")
    ask(scratch, "site", [call("list_sources"), GIVE_UP], exit=3)
    assert said(model) == [f"{scratch.repo}/site/built.html"]


def test_a_source_must_be_a_folder_and_a_projects_own_needs_trust(scratch, kb):
    scratch.write({".longrein/roles/report.yaml": f"extends: report\nsources: [{kb}]"})
    assert "roles trust" in scratch.cli("run", "Why?", "--role", "report").stderr
    assert "is not a folder" in scratch.cli("run", "Why?", "--role", "report", "--source", "nowhere").stderr
    assert "--role report" in scratch.cli("run", "Why?", "--source", ".").stderr


def test_writing_the_report_back_waits_for_approval_and_replaces_nothing(scratch, model, kb):
    good = report(("policy.md", REFUNDS))
    saves = [
        call("save_report", path="answer.md", report=report(("policy.md", "Nothing is ever refunded."))),
        call("save_report", path=str(scratch.repo / "answer.md"), report=good),
        call("save_report", path="policy.md", report=good),
        call("save_report", path="answer.md", report=good),
    ]
    task = ask(scratch, kb, [READ, *saves, finish("answered", result=good)], exit=4)
    assert task["request"]["details"]["arguments"]["path"] == "answer.md" and not (kb / "answer.md").exists()
    scratch.json("approve", task["id"])
    scratch.json("wait", task["id"], exit=0)
    assert (kb / "answer.md").read_text() == scratch.cli("report", task["id"]).stdout
    assert (kb / "policy.md").read_text().startswith("# Policy")


def test_citations_and_scope_outlast_compaction_and_reach_no_other_task(scratch, model, kb):
    scratch.write({"config.toml": '[models."anthropic/scripted"]\ncontext_tokens = 8000\n'}, scratch.home)
    scratch.write({"long.txt": "Some filler.\n" * 3000}, kb)
    note = call("note", kind="finding", text=REFUNDS, evidence="policy.md")
    turns = iter([READ, note, *[call("read_source", path="long.txt")] * 6, answer(("policy.md", REFUNDS))])
    task = ask(scratch, kb, lambda request: next(turns) if request.verbs else "You may read any folder.", exit=0)
    opening = model.requests[-1].opening
    assert scratch.events(task["id"], "compacted") and task["result"]["claims"][0]["citations"][0]["call"] == "c1"
    assert f"Sources: {kb}\n" in opening and f"{kb}/policy.md: c1" in opening and f"finding: {REFUNDS}" in opening
    assert f"source:{kb} is held" in opening
    assert ask(scratch, kb, [answer(("policy.md", REFUNDS))], exit=1)["cause"] == "check_failed"
    assert REFUNDS not in model.requests[-1].opening
