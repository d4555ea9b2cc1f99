import os
import zlib
from contextlib import suppress

from longrein.client import Client
from longrein.store import packing
from longrein.testing import call, finish
from tests.calc import DONE, FIX, run, shell
from tests.remains import kept
from tests.supervisor import crashing

SECRET = "quetzalcoatlus"


def files_holding(folder, text):
    found = []
    for path in (path for path in folder.rglob("*") if path.is_file()):
        data = path.read_bytes()
        with suppress(zlib.error):
            data = zlib.decompress(data)
        found += [path] * (text.encode() in data)
    return found


def test_what_a_cancelled_task_committed_or_left_untracked_outlasts_gc(scratch, model):
    marker = f"napping-{os.getpid()}"
    commit = shell("echo one > committed.txt; git add .; git commit -qm Work")
    model.script([commit, shell(f"echo two > untracked.txt; exec -a {marker} sleep 600")])
    id = scratch.json("run", "Work", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: crashing.processes_naming(marker, program="sleep"))
    scratch.json("gc", exit=0)
    assert scratch.json("cancel", id, exit=0)["files"] == ["committed.txt", "untracked.txt"]
    assert not crashing.processes_naming(marker)
    scratch.json("gc", exit=0)
    assert not list(scratch.home.glob("state/projects/*/bases/*/*")) and scratch.json("audit", id, exit=0)["ok"]
    scratch.json("apply", id, exit=0)
    assert [(scratch.repo / name).read_text() for name in ("committed.txt", "untracked.txt")] == ["one\n", "two\n"]


def test_purge_erases_every_trace_of_one_task_and_nothing_of_another(scratch, model, tmp_path):
    other = run(scratch, [FIX, DONE], exit=0)["id"]
    model.script([FIX, call("write", path=f"{SECRET}.txt", content=SECRET), finish("gave_up", SECRET)])
    id = scratch.json("run", f"Keep {SECRET}", "--check", f"echo {SECRET}", "--key", SECRET, exit=3)["id"]
    assert len(files_holding(scratch.home, SECRET)) > 2
    with Client(home=scratch.home) as client:
        rows = [body for (body,) in client.store.db.execute("SELECT body FROM events")]
    compressed = [
        body[-24:] for body in rows if SECRET.encode() in packing.unpack(body) and SECRET.encode() not in body
    ]
    assert [end for end in compressed if end in kept(scratch)]
    purged = scratch.json("purge", id, exit=0)
    assert not files_holding(scratch.home, SECRET) and not [end for end in compressed if end in kept(scratch)]
    assert (purged["outcome"], purged["usage"]["requests"]) == ("gave_up", 3)
    assert scratch.json("audit", id, exit=0)["purged"] == 1
    assert scratch.json("audit", other, exit=0)["ok"] and "a + b" in scratch.cli("diff", other).stdout
    for command in ("show", "log", "apply", "retry", "wait"):
        done = scratch.cli(command, id)
        assert "purged" in (done.stdout + done.stderr).lower(), command
    assert scratch.cli("diff", id).returncode == scratch.cli("purge", id).returncode == 0
    scratch.json("export", id, "-o", str(tmp_path / "bundle.zip"), exit=0)
    assert scratch.json("audit", str(tmp_path / "bundle.zip"), exit=0)["ok"]


def test_gc_and_purge_remove_the_index_of_documents_which_is_then_made_again(scratch, model, tmp_path):
    scratch.write({"kb/notes.md": f"The {SECRET} flew."}, under=tmp_path)
    model.script([call("search_sources", query="flew"), finish("gave_up")])
    for purging in (False, True):
        id = scratch.json("run", "Who flew?", "--role", "report", "--source", str(tmp_path / "kb"), exit=3)["id"]
        assert SECRET in model.requests[-1].last and files_holding(scratch.home / "state/documents", SECRET)
        scratch.json(*(("purge", id) if purging else ("gc",)), exit=0)
        assert not files_holding(scratch.home / "state/documents", SECRET)


def test_commits_that_the_agent_made_are_kept_even_if_their_files_are_gone(scratch, model):
    aside = "git checkout -qb idea; echo draft > idea.txt; git add .; git commit -qm 'Try an idea'; git checkout work"
    model.script([shell(aside), shell("sleep 600")])
    id = scratch.json("run", "Work", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: "sleep 600" in str(scratch.events(id, "call_started")))
    assert scratch.json("cancel", id, exit=0)["files"] == []
    scratch.json("gc", exit=0)
    (saved,) = scratch.events(id, "committed")
    assert saved["subjects"] == ["Try an idea"] and scratch.json("audit", id, exit=0)["ok"]
    (scratch.home / "kept.mbox").write_text(saved["content"])
    scratch.git("am", str(scratch.home / "kept.mbox"))
    assert scratch.git("log", "--format=%s").splitlines() == ["Try an idea", "Add files"]
    assert (scratch.repo / "idea.txt").read_text() == "draft\n"


def test_an_event_that_was_erased_without_a_purge_fails_the_audit(scratch):
    id = run(scratch, [FIX, DONE], exit=0)["id"]
    with Client(home=scratch.home) as client:
        link = next(link for link in client.store.links(id) if link.kind == "call_started")
        client.store.db.run("erase_event", task=id, seq=link.seq, body=packing.ERASED + bytes.fromhex(link.digest))
    assert "no purge accounts for it" in scratch.json("audit", id, exit=1)["problems"][0]


def test_a_set_up_goes_with_a_purge_if_it_saw_the_work_and_with_gc_once_it_is_unused(scratch, model):
    scratch.commit({".gitignore": "copy", "requirements.txt": "alpha"})
    scratch.write({"config.toml": 'setup = "cp requirements.txt copy"'}, under=scratch.home)
    id = run(scratch, [call("write", path="requirements.txt", content=SECRET), FIX, DONE], exit=0)["id"]
    assert [path.name for path in files_holding(scratch.home, SECRET)].count("copy") == 1
    scratch.json("purge", id, exit=0)
    assert not files_holding(scratch.home, SECRET)

    (of_the_base,) = scratch.home.glob("state/projects/*/setups/*")
    left_by_a_crash = of_the_base.parents[1] / "drafts" / "half-made"
    left_by_a_crash.mkdir()
    for folder in (of_the_base, left_by_a_crash):
        os.utime(folder, (0, 0))
    scratch.json("gc", exit=0)
    assert not of_the_base.exists() and not left_by_a_crash.exists()
