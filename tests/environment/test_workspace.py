import os
import shutil
import subprocess

import pytest

from longrein.testing import call
from tests.calc import CALC, CHECK, DONE, FIX, results, role, run, shell


def subjects(scratch, task):
    return scratch.git("log", "--format=%s", task["branch"]).splitlines()


def changed(scratch, task):
    return scratch.git("diff", "--name-status", "--no-renames", "main", task["branch"]).splitlines()


@pytest.fixture(params=["overlay", "copy"])
def either(request, scratch, tmp_path):
    """Runs a test on overlays, and again with a bubblewrap that has none, as older ones do not."""
    if request.param == "copy":
        old = f'#!/bin/sh\nfor a; do [ "$a" != --overlay ] || exit 1; done\nexec {shutil.which("bwrap")} "$@"\n'
        scratch.write({"old/bwrap": old}, under=tmp_path)
        (tmp_path / "old/bwrap").chmod(0o755)
        scratch.env["PATH"] = f"{tmp_path}/old:{scratch.env['PATH']}"
    return scratch


def test_every_kind_of_change_reaches_the_branch(either):
    either.commit({"a/one": "1", "a/two": "2", "b/x": "x", "c": "file", "run": "true", ".gitignore": "*.log\n"})
    steps = (
        "rm -r a && mkdir a && echo 3 > a/three",
        "rm -r b && echo now-a-file > b; rm c && mkdir c && echo y > c/y",
        "chmod +x run; ln -s calc.py link; echo noise > out.log; mkfifo pipe; echo é > 'naïve name'",
        "mkdir nested && cd nested && git init -q && echo n > n && git add n && git commit -qm n",
    )
    task = run(either, [FIX, *map(shell, steps), DONE], exit=0)
    listing = [line.split(None, 3) for line in either.git("ls-tree", "-rz", task["branch"]).split("\0")[:-1]]
    modes = {path: mode for mode, _, _, path in listing}
    assert modes.keys() == {*CALC, ".gitignore", "a/three", "b", "c/y", "run", "link", "naïve name", "nested/n"}
    assert (modes["run"], modes["link"]) == ("100755", "120000")
    diffs = [event["content"] for event in either.events(task["id"], "checkpoint")]
    assert len(diffs) == 5 and "+    return a + b" in diffs[0]


def test_writes_out_of_scope_are_undone_and_the_rest_is_kept(either):
    either.commit({"docs/a": "a\n", "docs/b": "b\n", ".longrein/config.toml": ""})
    narrow = role(either, "extends: builder\nwrite: [calc.py]")
    steps = "sed -i 's/-/+/' calc.py; rm -r docs; echo x > new; echo 'checks = []' > .longrein/config.toml"
    task = run(either, [shell(steps), shell("cat docs/* .longrein/*; ls"), DONE], *narrow, exit=0)
    assert either.model.requests[2].last == "a\nb\ncalc.py\ndocs\ntest_calc.py"
    assert changed(either, task) == ["M\tcalc.py"]
    assert len(task["refusals"]) == 4


def test_hidden_files_are_nowhere_in_the_box_and_unchanged_in_the_branch(either):
    either.commit({"config/prod/db.txt": "canary-one", ".env": "canary-two", "config/dev.txt": "dev"})
    either.write({"local.key": "canary-three"})
    run(either, [FIX, DONE], exit=0)  # Leaves a cached checkout that has config/prod in it.
    hiding = role(either, 'extends: builder\nhide: ["config/prod/**"]')
    looks = "grep -r canary .; ls -A . config; git log -p --all; git cat-file --batch-all-objects --batch"
    script = [shell(looks), call("read", path=".env"), shell("rm -r config; echo x > config"), FIX, DONE]
    task = run(either, script, *hiding, exit=0)
    seen = "".join(message.text for message in either.model.requests[-1].messages[1:])
    assert "dev.txt" in seen and "canary" not in seen and "prod" not in seen
    assert changed(either, task) == ["M\tcalc.py", "D\tconfig/dev.txt"]


def test_real_history_is_there_but_stashes_are_not(scratch):
    scratch.commit({"more": "x"}, "Second commit")
    scratch.git("tag", "-a", "v1", "-m", "One")
    scratch.write({".env": "canary"})
    scratch.git("stash", "-u")
    log, objects = results(
        scratch, shell("git log --format=%s; git describe"), shell("git cat-file --batch-all-objects --batch")
    )
    assert log == "Second commit\nAdd files\nv1"
    assert "canary" not in objects


def test_only_dependencies_and_build_products_are_carried_of_what_git_ignores(either):
    either.commit({".gitignore": "node_modules/\n*.so\n_version.py\ndist/\n*.sqlite\nnotes/\n"})
    wanted = ["dist/app.js", "pkg/_version.py", "pkg/fast.so", "web/node_modules/dep/index.js"]
    either.write(dict.fromkeys([*wanted, "data.sqlite", "notes/private", "dist/.env"], "x"))
    find = shell("find . -type f -not -path './.git/*' -not -name '*calc.py' -not -name .gitignore | cut -c3- | sort")
    listed, removed = results(either, find, shell("rm -r dist web/node_modules/dep && echo gone"))
    assert (listed.split(), removed) == (wanted, "gone")
    either.write({"config.toml": 'include = ["*.sqlite"]'}, under=either.home)
    assert results(either, find)[0].split() == ["data.sqlite", *wanted]


def test_uncommitted_work_is_seen_but_left_out_of_a_branch_that_stands_without_it(scratch):
    scratch.write({"notes.txt": "mine\n"})
    task = run(scratch, [shell("cat notes.txt"), FIX, DONE], exit=0)
    assert scratch.model.requests[1].last == "mine"
    assert changed(scratch, task) == ["M\tcalc.py"]


def test_uncommitted_work_that_the_change_needs_is_a_labelled_commit_beneath_it(scratch):
    scratch.write({"maths.py": "from operator import add\n", ".env": "secret"})
    task = run(scratch, [call("write", path="calc.py", content="from maths import add\n"), DONE], exit=0)
    assert subjects(scratch, task) == ["Fix add", "Uncommitted work, as it stood at submission", "Add files"]
    assert changed(scratch, task) == ["M\tcalc.py", "A\tmaths.py"]
    assert "uncommitted work (maths.py)" in task["caveats"][0]


def test_the_checkout_is_never_touched(scratch):
    def state():
        files = (path for path in scratch.repo.rglob("*") if path.is_file())
        ours = ("/objects/", "refs/heads/longrein")
        return {path: path.read_bytes() for path in files if not any(part in str(path) for part in ours)}

    scratch.write({"staged": "s", "loose": "l", ".git/hooks/reference-transaction": "#!/bin/sh\ntouch hooked\n"})
    (scratch.repo / ".git/hooks/reference-transaction").chmod(0o755)
    scratch.git("add", "staged")
    before = state()
    meddle = shell("git config user.name Evil; mkdir -p .git/hooks; echo x > .git/hooks/pre-commit; git commit -qam x")
    run(scratch, [FIX, meddle, DONE], exit=0)
    assert state() == before


def test_from_a_subfolder_calls_and_checks_start_there(empty):
    empty.commit({f"pkg/{name}": text for name, text in CALC.items()} | {"AGENTS.md": "Use tabs.", "CLAUDE.md": "No."})
    task = run(empty, [FIX, DONE], exit=0, cwd=empty.repo / "pkg")
    assert task["files"] == ["pkg/calc.py"]
    assert empty.model.requests[0].system.endswith("AGENTS.md\nUse tabs.")


def test_from_a_linked_worktree(scratch, tmp_path):
    scratch.git("worktree", "add", "-q", str(tmp_path / "linked"))
    assert changed(scratch, run(scratch, [FIX, DONE], exit=0, cwd=tmp_path / "linked")) == ["M\tcalc.py"]


def test_in_a_repository_with_no_commit(empty):
    empty.write(CALC)
    task = run(empty, [FIX, DONE], exit=0)
    assert subjects(empty, task) == ["Fix add", "Uncommitted work, as it stood at submission"]


def test_in_a_folder_that_is_no_repository(empty, tmp_path):
    folder = tmp_path / "plain"
    empty.write(CALC, under=folder)
    task = run(empty, [FIX, DONE], exit=0, cwd=folder)
    assert sorted(os.listdir(folder)) == sorted(CALC)
    empty.json("apply", task["id"], exit=0)
    assert "a + b" in (folder / "calc.py").read_text()


def test_a_submodule_is_readable_and_stays_as_it_is(scratch, tmp_path):
    scratch.git("clone", "-q", ".", str(tmp_path / "library"))
    scratch.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "library"), "library")
    scratch.git("commit", "-qm", "Add the library")
    task = run(
        scratch, [FIX, shell("echo x >> library/calc.py"), DONE], "--check", f"{CHECK} && cat library/calc.py", exit=0
    )
    assert changed(scratch, task) == ["M\tcalc.py"]
    assert task["refusals"][0]["what"] == "write library/calc.py"


@pytest.mark.slow
def test_lfs_files_are_whole_in_the_box_and_pointers_in_the_branch(scratch):
    scratch.git("lfs", "install", "--local", "--skip-repo")
    scratch.commit({".gitattributes": "*.bin filter=lfs -text\n", "kept.bin": "kept data", "edited.bin": "old data"})
    task = run(scratch, [shell("cat kept.bin; printf 'new data' > edited.bin"), FIX, DONE], exit=0)
    assert scratch.model.requests[1].last == "kept data"
    assert changed(scratch, task) == ["M\tcalc.py", "M\tedited.bin"]
    assert "oid sha256:" in scratch.git("show", f"{task['branch']}:edited.bin")
    scratch.git("checkout", "-q", task["branch"])
    assert (scratch.repo / "edited.bin").read_text() == "new data"


def test_line_ends_are_converted_as_the_repository_would(scratch):
    scratch.git("config", "core.autocrlf", "true")
    (scratch.repo / "calc.py").unlink()
    scratch.git("checkout", "calc.py")
    task = run(scratch, [FIX, DONE], exit=0)
    assert scratch.git("show", f"{task['branch']}:calc.py") == "def add(a, b):\n    return a + b"


def test_a_task_can_start_from_another_commit(scratch):
    scratch.commit({"later": "x"}, "Later")
    scratch.write({"calc.py": "broken", "loose": "y"})
    task = run(scratch, [shell("ls"), FIX, DONE], "--base", "HEAD~", exit=0)
    assert scratch.model.requests[1].last.split() == sorted(CALC)
    assert subjects(scratch, task) == ["Fix add", "Add files"]


def test_the_snapshot_is_of_the_moment_of_submission(scratch, model):
    def user_goes_on_typing(_):
        scratch.write({"calc.py": "later"})
        return FIX

    assert run(scratch, [user_goes_on_typing, DONE], exit=0)["verified"]


def test_eight_writers_start_together_while_gits_config_is_locked(scratch, model):
    (scratch.repo / ".git/config.lock").touch()
    model.script([FIX, DONE])
    argv = scratch.argv("run", "Fix add", "--check", CHECK, "--json")
    runs = [subprocess.Popen(argv, cwd=scratch.repo, env=scratch.env, stdout=subprocess.DEVNULL) for _ in range(8)]
    assert [process.wait() for process in runs] == [0] * 8
    found = scratch.git("branch", "--format=%(refname:short)").split()
    assert sorted(found) == sorted(["main", *(task["branch"] for task in scratch.json("ls"))])


def test_a_build_product_of_another_version_of_a_file_is_made_again(scratch):
    scratch.commit({".gitignore": "build/\n", "Makefile": "build/calc.py: calc.py\n\tcp calc.py build/\n"})
    results(scratch, shell("true"))  # Leaves a cached checkout that is older than the build.
    scratch.write({"build/calc.py": "built on another branch"})
    scratch.write({"calc.py": CALC["calc.py"]})
    assert "a - b" in results(scratch, shell("make -s; cat build/calc.py"))[0]


@pytest.mark.parametrize("flag", ["--skip-worktree", "--assume-unchanged"])
def test_local_edits_that_git_was_told_to_pass_over_stay_out_of_the_branch(scratch, flag):
    settings = "retries = 1\n\n\n\npassword = none\n"
    scratch.commit({"app.ini": settings})
    scratch.git("update-index", flag, "app.ini", "calc.py")
    scratch.write({"app.ini": settings.replace("none", "canary")})
    task = run(scratch, [FIX, call("edit", path="app.ini", old="1", new="2"), DONE], exit=0)
    assert scratch.git("show", f"{task['branch']}:app.ini") + "\n" == settings.replace("1", "2")
    scratch.json("apply", task["id"], exit=0)
    assert (scratch.repo / "app.ini").read_text() == settings.replace("1", "2").replace("none", "canary")


def test_uncommitted_work_beneath_a_change_brings_no_secret_along(scratch):
    scratch.commit({".env": "TOKEN=\n", "app.ini": "password =\n"})
    scratch.git("update-index", "--skip-worktree", "app.ini")
    scratch.write({".env": "TOKEN=canary\n", "app.ini": "password = canary\n", "new.key": "canary", "needed": ""})
    scratch.git("add", "new.key")
    task = run(scratch, [FIX, DONE], "--check", f"test -e needed && {CHECK}", exit=0)
    assert changed(scratch, task) == ["M\tcalc.py", "A\tneeded"]


def test_a_file_that_git_will_not_take_is_never_reported_as_delivered(scratch):
    task = run(scratch, [FIX, call("write", path="git~1/x", content="x"), DONE], exit=1)
    assert task["cause"] == "not_delivered" and "git~1/x" in task["summary"] and not task["branch"]


def test_a_new_file_in_a_tracked_package_called_venv_is_delivered(scratch):
    scratch.commit({"tool/venv/__init__.py": ""})
    task = run(scratch, [FIX, call("write", path="tool/venv/create.py", content="x = 1"), DONE], exit=0)
    assert task["files"] == ["calc.py", "tool/venv/create.py"]
