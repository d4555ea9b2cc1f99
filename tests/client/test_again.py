import pytest

from longrein.testing import call
from tests.calc import CALC, DONE, FIX, GIVE_UP, WRONG_FIX, run, shell

MORE = call("write", path="NOTES.md", content="Notes.\n")


def test_continue_adds_a_commit_to_the_same_branch_and_knows_what_came_before(scratch, model):
    first = run(scratch, [FIX, DONE], exit=0)
    model.script([MORE, DONE])
    second = scratch.json("continue", first["id"], "Also write notes", exit=0)
    assert (second["branch"], second["files"], second["verified"]) == (first["branch"], ["NOTES.md"], True)
    assert scratch.git("rev-parse", f"{first['branch']}^") == first["commit"]
    assert all(words in model.requests[-1].opening for words in ("Also write notes", "Fix add", "Made add add."))
    stale = scratch.cli("continue", first["id"], "And more")
    assert stale.returncode == 2 and "has moved" in stale.stderr


@pytest.mark.parametrize("folder", ["uncommitted", "plain"])
def test_continue_keeps_to_what_the_branch_holds(scratch, model, folder):
    scratch.write({"mine.txt": "Not the agent's.\n"})
    if folder == "plain":
        (scratch.repo / ".git").rename(scratch.home / "moved")
    first = run(scratch, [FIX, DONE], exit=0)
    model.script([MORE, DONE])
    second = scratch.json("continue", first["id"], "Also write notes", exit=0)
    if folder == "uncommitted":
        assert scratch.git("ls-tree", "--name-only", second["branch"]).split() == ["NOTES.md", *CALC]
    scratch.json("apply", second["id"], exit=0)
    assert (scratch.repo / "NOTES.md").exists() and "a + b" in (scratch.repo / "calc.py").read_text()


def test_continue_delivers_the_work_that_a_failed_task_kept(scratch, model):
    first = run(scratch, [FIX, GIVE_UP], exit=3)
    model.script([MORE, DONE])
    second = scratch.json("continue", first["id"], "Finish it", exit=0)
    assert second["files"] == ["NOTES.md", "calc.py"]
    scratch.json("purge", first["id"], exit=0)
    assert scratch.json("audit", second["id"], exit=0)["ok"] and "a + b" in scratch.cli("diff", second["id"]).stdout


def test_retry_starts_over_or_from_the_files_as_a_call_left_them(scratch, model):
    first = run(scratch, [MORE, WRONG_FIX, GIVE_UP], exit=3)["id"]
    model.script([FIX, DONE])
    assert scratch.json("retry", first, exit=0)["files"] == ["calc.py"]
    assert scratch.json("retry", first, "--from", "c1", exit=0)["files"] == ["NOTES.md", "calc.py"]
    unknown = scratch.cli("retry", first, "--from", "c9")
    assert unknown.returncode == 2 and "c1, c2" in unknown.stderr


def test_only_an_ended_task_can_be_taken_up_again(scratch):
    id = run(scratch, [FIX, DONE], "--budget", "1", "-d", exit=0)["id"]
    scratch.json("wait", id, exit=0)
    assert scratch.cli("continue", id, " ").returncode == 2
    scratch.write({"config.toml": "min_free_disk_mb = 1_000_000_000"}, under=scratch.home)
    queued = scratch.json("retry", id, "-d", exit=0)["id"]
    for command in (["retry", queued], ["continue", queued, "More"], ["purge", queued]):
        done = scratch.cli(*command)
        assert done.returncode == 2 and "is queued" in done.stderr


@pytest.mark.parametrize("first", [DONE, GIVE_UP])
@pytest.mark.parametrize("applied", [True, False])
def test_a_continued_task_applies_whether_or_not_the_earlier_one_was_applied(scratch, model, first, applied):
    id = run(scratch, [FIX, call("write", path="draft", content="x"), first])["id"]
    if applied:
        scratch.json("apply", id, exit=0)
    model.script([shell("sed -i 's/a + b/b + a/' calc.py; rm draft"), DONE])
    scratch.json("apply", scratch.json("continue", id, "Turn it round", exit=0)["id"], exit=0)
    assert "b + a" in (scratch.repo / "calc.py").read_text() and not (scratch.repo / "draft").exists()


def test_a_retry_is_not_told_of_changes_by_hand_that_it_does_not_have(scratch, model):
    id = run(scratch, [call("ask", question="Which?")], exit=4)["id"]
    assert scratch.cli("takeover", id, "-c", "echo mine > by-hand").returncode == 0
    scratch.json("steer", id, "Keep it short", exit=0)
    scratch.json("cancel", id, exit=0)
    model.script([FIX, DONE])
    assert scratch.json("retry", id, exit=0)["files"] == ["calc.py"]
    told = "".join(message.text for message in model.requests[-1].messages)
    assert "Keep it short" in told and "by-hand" not in told


def test_a_task_whose_folder_is_gone_is_not_taken_up_again(scratch, tmp_path):
    id = run(scratch, [FIX, GIVE_UP], exit=3)["id"]
    scratch.repo.rename(tmp_path / "moved")
    for command in (["retry", id], ["continue", id, "More"]):
        done = scratch.cli(*command, cwd=tmp_path)
        assert done.returncode == 2 and "is gone" in done.stderr
    assert "a + b" in scratch.cli("diff", id, cwd=tmp_path).stdout
    (tmp_path / "moved").rename(scratch.repo)


def test_continue_refuses_at_once_while_its_branch_is_checked_out(scratch):
    task = run(scratch, [FIX, DONE], exit=0)
    scratch.git("switch", "--quiet", task["branch"])
    done = scratch.cli("continue", task["id"], "More")
    assert done.returncode == 2 and "is checked out" in done.stderr


@pytest.mark.parametrize("ending", [DONE, GIVE_UP])
def test_apply_never_takes_away_uncommitted_work_that_the_agent_stashed(scratch, ending):
    scratch.commit({"notes.md": "Committed.\n"})
    mine = {"notes.md": "Edited.\n", "draft.py": "untracked = True\n"}
    scratch.write(mine)
    id = run(scratch, [shell("git -c user.name=a -c user.email=a@b stash -u && ! ls draft.py"), FIX, ending])["id"]
    applied = scratch.json("apply", id, exit=0)
    assert (applied["files"], applied["spared"]) == (["calc.py"], sorted(mine))
    assert {name: (scratch.repo / name).read_text() for name in mine} == mine


def test_apply_takes_away_uncommitted_work_that_the_agent_meant_to(scratch):
    scratch.write({"junk.py": ""})
    id = run(scratch, [shell("rm junk.py"), FIX, DONE], exit=0)["id"]
    assert scratch.json("apply", id, exit=0)["files"] == ["calc.py", "junk.py"]
