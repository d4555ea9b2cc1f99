from longrein.testing import call
from tests.calc import CHECK, DONE, FIX, WRONG_FIX
from tests.workflows.flows import children, decide, flow, node, subjects, writes, written

RIVALS = [node("plus", type="implementation"), node("times", type="implementation")]


def test_writers_start_from_their_dependencies_work_and_each_gets_a_commit(scratch):
    scratch.write({"unsaved.txt": "mine"})
    nodes = [
        node("a", command="touch a", title="Add a"),
        node("b", command="touch b", title="Add b"),
        node("c", "b", command="test -e b && test ! -e a && touch c", title="Add c"),
        node("d", "a", "c", command="cat a b c && sed -i s/-/+/ calc.py", title="Fix add"),
    ]
    task = flow(scratch, nodes, "--check", CHECK, policies={"max_parallel": 1}, exit=0)
    assert subjects(scratch, task) == ["Add a", "Add b", "Add c", "Fix add"] and task["verified"]
    assert scratch.git("diff", "--name-only", "HEAD", task["branch"]).split() == ["a", "b", "c", "calc.py"]


def test_changes_to_the_same_lines_are_a_conflict_that_names_both_and_keeps_both(scratch, model):
    model.script([FIX, DONE], when="plus")
    model.script([WRONG_FIX, DONE], when="times")
    task = decide(scratch, flow(scratch, RIVALS, exit=4), "stop", exit=1)
    assert (task["cause"], task["branch"]) == ("conflict", None)
    for (name, child), line in zip(sorted(children(scratch, task).items()), ("a + b", "a * b"), strict=True):
        assert f"`{name}` (task {child.id})" in task["summary"] and line in scratch.cli("diff", child.id).stdout


def test_a_resolving_task_gets_the_other_side_and_its_own_change(scratch, model):
    model.script([FIX, DONE], when="plus")
    model.script([WRONG_FIX, DONE], when="times")
    model.script(writes("calc.py", "both\n"), when="Conflict")
    task = flow(scratch, RIVALS, policies={"on_conflict": "resolve"}, exit=0)
    assert (
        scratch.git("show", f"{task['branch']}:calc.py") == "both" and "-    return a - b" in model.requests[-1].opening
    )


def test_changes_that_pass_alone_and_fail_together_are_a_conflict(scratch):
    nodes = [node("a", command="touch a"), node("b", command="touch b")]
    task = flow(scratch, nodes, "--check", "! test -e a -a -e b", policies={"on_conflict": "stop"}, exit=1)
    assert task["cause"] == "conflict" and "pass alone and fail together" in task["summary"]


def test_the_roots_checks_bind_the_merged_work(scratch):
    task = flow(scratch, [node("a", command="touch a", max_attempts=2)], "--check", CHECK, exit=1)
    assert (task["cause"], task["branch"], task["files"], len(task["children"])) == ("check_failed", None, ["a"], 1)


def test_two_changes_of_dependencies_conflict_and_one_is_reported(scratch):
    nodes = [node("a", command="echo a > requirements.txt"), node("b", command="echo b > requirements-dev.txt")]
    assert "the dependencies declared in" in flow(scratch, nodes, exit=4)["waiting_on"]
    assert "dependency files: requirements.txt" in flow(scratch, nodes[:1], exit=0)["caveats"][-1]


def test_a_write_out_of_a_nodes_scope_is_not_merged(scratch):
    narrow = {"extends": "command", "write": ["docs/**"]}
    task = flow(scratch, [node("a", role=narrow, command="echo x > calc.py")], exit=1)
    assert task["files"] == [] and children(scratch, task)["a"].outcome == "denied"


def test_an_agent_with_attempts_left_is_told_why_the_merged_work_failed(scratch, model):
    model.script([WRONG_FIX, DONE])
    model.script(writes("calc.py", "def add(a, b):\n    return a + b\n"), when="AssertionError")
    task = flow(scratch, [node("fix", type="implementation", max_attempts=2)], "--check", CHECK, exit=0)
    assert task["verified"] and list(children(scratch, task)) == ["fix", "fix#2"]


def test_a_suite_that_was_red_all_along_goes_to_a_person(scratch):
    task = scratch.json("run", "--workflow", written(scratch, [node("a", command="touch a")]), exit=4)
    assert task["request"]["topic"] == "failing_check" and len(task["children"]) == 1


def test_a_write_that_a_person_granted_is_merged(scratch, model):
    model.script([call("ask", question="It is there.", grant="write:calc.py"), FIX, DONE])
    task = flow(scratch, [node("fix", role={"extends": "builder", "write": ["docs/**"]})], exit=4)
    scratch.json("approve", task["children"][0], exit=0)
    assert scratch.json("wait", task["id"], exit=0)["files"] == ["calc.py"]
