import uuid

from longrein.testing import call
from tests.calc import DONE, GIVE_UP, results, role, run
from tests.verbs.toy import running, supervisor, toy

SCRIPTER = "extends: builder\nverbs: [read, list, edit, write, shell, script, finish]\n"


def script(code):
    return call("script", code=code)


def started(scratch, id, verb):
    return [event for event in scratch.events(id, "call_started") if event["verb"] == verb]


def test_each_call_is_recorded_and_only_what_is_printed_reaches_the_model(scratch):
    code = """
for path in list(list(glob="*.py").split()):
    if "a - b" in read(path):
        edit(path=path, old="a - b", new="a + b")
        print("fixed", path)
"""
    task = run(scratch, [script(code), DONE], *role(scratch, SCRIPTER), exit=0)
    assert scratch.model.requests[-1].last == "fixed calc.py"
    verbs = [event["verb"] for event in scratch.events(task["id"], "call_started")]
    assert verbs == ["script", "list", "read", "edit", "read", "finish"]


def test_results_arrive_whole(scratch):
    scratch.commit({"big.txt": "".join(f"line {number} {'x' * 50}\n" for number in range(5000))})
    code = """
print(len(shell(command="cat big.txt").splitlines()), len(read(path="big.txt").splitlines()), repr(shell("true")))
"""
    assert results(scratch, script(code), options=role(scratch, SCRIPTER)) == ["5000 5000 ''"]


def test_a_script_reaches_no_further_than_its_role(scratch):
    code = """
for attempt in (lambda: write("LICENSE", "x"), lambda: call("search", {"pattern": "a"}), lambda: call("finish")):
    try:
        attempt()
    except CallFailed as failure:
        print(failure.status)
open("NOTICE", "w").write("x")
"""
    options = role(scratch, SCRIPTER + "write: ['*.py']")
    told, left = results(scratch, script(code), call("shell", command="ls"), options=options)
    assert told.splitlines()[:3] == ["refused", "refused", "invalid"]
    assert "Undone: write NOTICE" in told
    assert left.split() == ["calc.py", "test_calc.py"]


def test_an_error_shows_the_scripts_own_line(scratch):
    calls = script("print('so far')\nread(path='gone.py')"), script("def (")
    failed, malformed = results(scratch, *calls, options=role(scratch, SCRIPTER))
    assert failed.startswith("so far\n")
    assert "line 2" in failed
    assert "CallFailed: gone.py: No such file" in failed
    assert "SyntaxError" in malformed


def test_after_each_approval_a_script_is_replayed_and_no_call_is_repeated(scratch):
    code = "shell('echo once >> log.txt')\nprint(toy.echo(text='a'), toy.echo(text='b'), shell('cat log.txt'))"
    task = run(scratch, [script(code), GIVE_UP], *toy(scratch, verbs="script, toy.*"), exit=4)
    for exit in (4, 3):
        scratch.cli("approve", task["id"])
        scratch.json("wait", task["id"], exit=exit)
    assert scratch.model.requests[-1].last.startswith("a b once")
    assert [event["arguments"]["text"] for event in started(scratch, task["id"], "toy.echo")] == ["a", "b"]
    assert len(started(scratch, task["id"], "shell")) == 2


def test_a_script_that_diverges_fails_and_cannot_use_the_approval(scratch):
    code = "import uuid\nwrite('new.txt', uuid.uuid4().hex)"
    task = run(scratch, [script(code), GIVE_UP], *role(scratch, SCRIPTER + "ask_first: [write]"), exit=4)
    scratch.cli("approve", task["id"])
    assert scratch.json("wait", task["id"], exit=3)["files"] == []
    assert "diverged" in scratch.model.requests[-1].last
    assert not started(scratch, task["id"], "write")


def test_after_a_crash_a_script_goes_on_from_its_recorded_calls(scratch):
    mark = uuid.uuid4().hex
    code = f"""
first = toy.count_up()
try:
    shell("sleep 600; : {mark}")
except CallFailed as failure:
    print(first, failure.status)
"""
    scratch.model.script([script(code), GIVE_UP])
    options = toy(scratch, verbs="script, toy.*", more="unattended: [toy.*]")
    id = scratch.json("run", "Count", "--no-check", "-d", *options)["id"]
    scratch.until(lambda: running(mark))
    supervisor(scratch, id).kill()
    scratch.until(lambda: not running(mark))
    scratch.json("wait", id, exit=3)
    assert scratch.model.requests[-1].last.startswith("1 interrupted")
    assert len(started(scratch, id, "toy.count-up")) == 1


def test_what_a_script_wrote_by_itself_is_not_written_twice_by_a_replay(scratch):
    code = """
log = open("log", "a", buffering=1)
for name in "ab":
    print("before", name, file=log)
    write(path=name, content=name)
print("end", file=log)
"""
    id = run(scratch, [script(code), DONE], *role(scratch, SCRIPTER + "ask_first: [write]"), "--no-check", exit=4)["id"]
    for exit in (4, 0):
        scratch.json("approve", id)
        task = scratch.json("wait", id, exit=exit)
    assert scratch.git("show", f"{task['branch']}:log") == "before a\nbefore b\nend"


def test_a_script_goes_on_with_the_work_of_the_tasks_that_it_delegated(scratch, model):
    code = """
open("log", "a").write("once")
delegate(tasks=[{"role": "builder", "goal": "Leaf job"}])
print(open("leaf").read(), open("log").read())
"""
    model.script([call("write", path="leaf", content="merged"), DONE], when="Leaf job")
    options = role(scratch, "extends: builder\nverbs: [script, delegate, finish]\ndelegates: [builder]")
    task = run(scratch, [script(code), DONE], *options, "--no-check", exit=0)
    assert model.requests[-1].last.startswith("merged once\n") and task["files"] == ["leaf", "log"]


def test_a_role_that_asks_before_a_command_asks_before_a_script(scratch):
    options = role(scratch, SCRIPTER + "ask_first: [shell]")
    task = run(scratch, [script("import os; os.system('touch ran')")], *options, "--no-check", exit=4)
    assert (task["request"]["details"]["verb"], task["files"]) == ("script", [])


def test_a_replay_finds_the_files_as_the_script_first_did(scratch):
    code = """
import os, pickle
def later(): pass
version = int(open("VERSION").read()) + 1
write(path="VERSION", content=str(version))
os.rename("calc.py", "sums.py")
print(shell(command=f"echo {version}; cat VERSION; echo; ls *.py").split(), pickle.loads(pickle.dumps(later)) is later)
"""
    scratch.commit({"VERSION": "1"})
    options = role(scratch, SCRIPTER + "ask_first: [shell]")
    id = run(scratch, [script(code), GIVE_UP], *options, "--no-check", exit=4)["id"]
    for verb in ("script", "shell"):
        assert scratch.json("wait", id, exit=4)["request"]["details"]["verb"] == verb
        scratch.json("approve", id)
    assert scratch.json("wait", id, exit=3)["files"] == ["VERSION", "calc.py", "sums.py"]
    assert scratch.model.requests[-1].last.startswith("['2', '2', 'sums.py', 'test_calc.py'] True")


def test_a_verb_in_another_box_sees_what_the_script_has_written(scratch):
    declared = "verbs: [script, peek, finish]\ndeclared: {peek: {description: Looks., run: [cat, new], effect: read}}"
    code = 'open("new", "w").write("fresh"); print(peek())'
    assert results(scratch, script(code), options=role(scratch, f"extends: builder\n{declared}")) == ["fresh"]


def test_a_replay_follows_the_work_of_the_tasks_that_the_script_started(scratch, model):
    code = """
for name in "ab":
    open("log", "a").write(name)
    delegate(tasks=[{"role": "builder", "goal": f"Make {name}.txt"}])
    print(open(f"{name}.txt").read(), open("log").read())
"""
    for name in "ab":
        model.script([call("write", path=f"{name}.txt", content=name.upper()), DONE], when=f"# Task\nMake {name}.txt")
    options = role(scratch, "extends: builder\nverbs: [script, write, delegate, finish]\ndelegates: [builder]")
    assert results(scratch, script(code), options=options)[0].startswith("A a\nB ab")
