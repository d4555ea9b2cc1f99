import re

from longrein.testing import call
from tests.calc import GIVE_UP, results, role, run, shell

FACT = "The tests need TZ=UTC"


def test_recall_pages_and_searches_an_output_that_was_too_long_to_show(scratch):
    def at_its_address(request):
        return call("recall", ref=re.search(r"blob:\w+", request.last)[0], offset=20_000, limit=2)

    shown, page, found, listed, everywhere = results(
        scratch,
        shell("seq -f 'row %g' 40000"),
        at_its_address,
        call("recall", ref="c1", pattern=r"^row 2345\d$", limit=3),
        call("recall", ref="calls", pattern="seq"),
        call("recall", ref="outputs", pattern="row 40000"),
    )
    assert "row 20000" not in shown and page.startswith("20000\trow 20000\n20001\trow 20001\n[")
    assert found.endswith("23452\trow 23452\n[7 more lines. Go on with offset 23453.]")
    assert listed.startswith("1\tc1: shell `seq") and everywhere.endswith("c1: row 40000")


def test_recall_reaches_the_middle_of_one_long_line_and_the_diff(scratch):
    _, found, diff, broken = results(
        scratch,
        shell("echo more >> calc.py; python -c \"print('x' * 50000 + 'needle' + 'x' * 50000)\""),
        call("recall", ref="c1", pattern="needle"),
        call("recall", ref="diff"),
        call("recall", ref="c1", pattern="("),
    )
    assert "needle" in found and "+more" in diff and "regex parse error" in broken


def test_recall_gives_nothing_of_another_task(scratch):
    address = re.search(r"blob:\w+", results(scratch, shell("seq 40000"))[0])[0]
    assert all(
        "stored nothing" in text for text in results(scratch, call("recall", ref=address), call("recall", ref=""))
    )


def test_a_finding_without_evidence_in_the_ledger_is_kept_as_an_assumption(scratch):
    notes = [call("note", kind="finding", text="It works", evidence=name) for name in ("last", "c1", "calc.py", "")]
    task = run(scratch, [notes[0], notes[1], call("read", path="calc.py"), *notes[2:], GIVE_UP], "--no-check", exit=3)
    events = scratch.events(task["id"])
    noted = [event for event in events if event["kind"] == "noted"]
    assert [event["type"] for event in noted] == ["assumption", "assumption", "finding", "assumption"]
    assert events[noted[2]["evidence"] - 1].items() >= {"kind": "call_ended", "verb": "read"}.items()


def test_role_memory_reaches_only_the_same_role_project_and_read_scope(scratch, model, tmp_path):
    def knows(*options, cwd=None):
        run(scratch, [GIVE_UP], "--no-check", *options, exit=3, cwd=cwd)
        return FACT in model.requests[-1].text

    writer = run(scratch, [call("remember", text=FACT), GIVE_UP], "--no-check", exit=3)["id"]
    assert knows() and f"{FACT} (task {writer})" in model.requests[-1].opening
    assert not knows("--role", "tester")
    scratch.write({"a.txt": "a"}, tmp_path / "other")
    assert not knows(cwd=tmp_path / "other")
    assert not knows(*role(scratch, "extends: builder\nhide: [calc.py]", "builder"))


def test_a_person_lists_and_deletes_role_memory(scratch, model):
    said = results(scratch, *(call("remember", text=f"{FACT} \x1b[2J{n}") for n in (0, *range(11))))
    assert said[-1].startswith("A task may leave 10 notes")
    notes = scratch.json("memory")
    assert len(notes) == 10 and (notes[0]["role"], notes[0]["call"]) == ("builder", "c1")
    assert "\x1b" not in scratch.cli("memory").stdout
    assert scratch.cli("memory", "forget", notes[0]["id"], "nonsense").returncode == 2
    assert scratch.json("memory", "forget", notes[0]["id"][:8]) == notes[:1]
    assert len(scratch.json("memory", "forget", "--role", "builder")) == 9
    results(scratch)
    assert FACT not in model.requests[-1].text


def test_a_finding_rests_on_the_agents_own_run_of_a_check_though_the_first_check_ends_later(scratch, model):
    check = "test -e mine || sleep 1; exit 1"

    def once_checked(_):
        scratch.until(lambda: scratch.events(scratch.json("ls")[0]["id"], "checked"))
        return call("note", kind="finding", text="it fails", evidence=check)

    run(scratch, [shell("touch mine"), shell(check), once_checked, GIVE_UP], "--check", check, exit=3)
    assert "Its evidence is c2: shell" in model.requests[-1].messages[-1].text
