import os
import pty
import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, WRONG_FIX, shell
from tests.remains import kill_supervisor
from tests.web import Web
from tests.workflows.flows import ANSWER, APPROVE, OBJECT, children, decide, flow, node, subjects, writes, written

REFERENCE = Path(__file__).parents[3] / "shared" / "workflow.json"
MANUAL = Path(__file__).parents[2] / "docs" / "workflows.md"
ASKING = {"on_node_failed": "ask_decision"}


@pytest.mark.skipif(not REFERENCE.exists(), reason="the reference workflow lies beside the checkout")
def test_the_reference_workflow_runs_unchanged(scratch, model):
    model.script([call("read", path="calc.py"), ANSWER], when="Inspect SDK generation flow")
    model.script([FIX, DONE], when="Apply the code change")
    model.script([finish("answered", "Ran them.")], when="Verify the change")
    model.script([shell("git diff"), APPROVE], when="Review implementation")
    task = scratch.json("run", "--workflow", str(REFERENCE), "--check", CHECK, exit=0)
    nodes = children(scratch, task)
    assert [child.role for child in nodes.values()] == ["researcher", "builder", "tester", "reviewer"]
    assert task["verified"] and nodes["test"].verified and task["usage"]["requests"] == 7
    assert subjects(scratch, task) == ["Fix SDK generation and verify the result."]
    assert "It subtracts." in model.requests[2].opening and '"files_read":["calc.py"]' in model.requests[2].opening
    assert "+    return a + b" in model.requests[-1].last


def test_commands_need_no_key_and_get_results_as_data(scratch):
    scratch.env = {name: value for name, value in scratch.env.items() if "KEY" not in name and "MODEL" not in name}
    scratch.commit({"names.json": '{"names": ["a b", "$(touch owned); \'"], "count": 2}'})
    nodes = [
        node("list", command="echo noise; cat names.json"),
        node("each", "list", for_each="list.result.names", command='printf "<%s>" "$ITEM"'),
        node("never", "list", when="list.result.count > `5`", command="touch never"),
        node("save", "each", "never", env={"ALL": "each.result"}, command='echo "$ALL" > all; cp $LONGREIN_INPUTS in'),
    ]
    task = flow(scratch, nodes, exit=0)
    assert task["files"] == ["all", "in"] and task["usage"]["requests"] == 0
    assert scratch.git("show", f"{task['branch']}:all") == '["<a b>","<$(touch owned); \'>"]'
    assert '"never":{"state":"skipped"' in scratch.git("show", f"{task['branch']}:in")


def test_a_command_stops_at_its_first_line_that_fails(scratch):
    task = flow(scratch, [node("build", command="ls missing\ntouch built\n")], exit=1)
    (build,) = children(scratch, task).values()
    assert "missing" in build.summary and not task["files"]


def test_a_false_claim_after_a_refusal_starts_no_dependent(scratch, model):
    model.script([FIX, DONE])
    nodes = [node("fix", type="implementation"), node("next", "fix", command="true")]
    task = flow(scratch, nodes, "--protect", "calc.py", exit=1)
    (fix,) = children(scratch, task).values()
    assert (task["cause"], fix.cause, fix.refusals[0].what) == ("child", "not_delivered", "write calc.py")
    assert "Not started: next" in task["summary"] and "calc.py" in task["refusals"][0]["what"]


def test_a_retry_is_told_why_the_last_attempt_failed(scratch, model):
    model.script([WRONG_FIX, DONE])
    model.script([FIX, DONE], when="AssertionError")
    task = flow(scratch, [node("fix", type="implementation", checks=[CHECK], max_attempts=2)], exit=0)
    assert [(name, child.outcome) for name, child in children(scratch, task).items()] == [
        ("fix", "error"),
        ("fix#2", "delivered"),
    ]


def test_a_verdict_in_prose_is_repaired_and_never_skips_a_branch(scratch, model):
    prose = finish("answered", "Done.", result='Sure! {"verdict": "approve"}')
    model.script([prose, APPROVE], when="typed")
    model.script([prose], when="untyped")
    nodes = [
        node("typed", type="review"),
        node("untyped", type="research"),
        node("a", "typed", when="typed.result.verdict == 'approve'", command="true"),
        node("b", "untyped", when="untyped.result.verdict == 'approve'", command="true"),
    ]
    task = flow(scratch, nodes, policies={"on_node_failed": "continue"}, exit=1)
    assert children(scratch, task)["a"].outcome == "answered"
    assert "`b` failed" in task["summary"] and "the result of `untyped` lacks" in task["summary"]


@pytest.mark.parametrize("target", ["build", "amend"])
def test_a_review_sends_the_work_back_until_it_approves(scratch, model, target):
    model.script([FIX, DONE])
    model.script(writes("NOTES", "add adds\n"), when="lacks a docstring")
    model.script([shell("cat NOTES"), lambda asked: APPROVE if "add adds" in asked.last else OBJECT], when="Judge")
    nodes = [
        node("build", type="implementation"),
        node("review", "build", type="review", title="Judge", on_failure=target),
    ]
    nodes += [node("amend", "review", type="implementation")] * (target == "amend")
    task = flow(scratch, nodes, exit=0)
    assert task["files"] == ["NOTES", "calc.py"] and len(subjects(scratch, task)) == 2
    assert list(children(scratch, task))[-1] == "review#2"


def test_a_review_that_keeps_asking_for_changes_ends_the_loop_unfinished(scratch, model):
    model.script([OBJECT])
    nodes = [node("build", command="echo x >> log"), node("review", "build", type="review", on_failure="build")]
    task = flow(scratch, nodes, policies={"max_attempts": 2}, exit=1)
    assert list(children(scratch, task)) == ["build", "review", "build#2", "review#2"]
    assert task["branch"] is None and "lacks a docstring" in task["summary"]


def test_branching_on_a_verdict_does_not_lift_it(scratch, model):
    model.script([OBJECT])
    after = node("note", "review", when="review.result.verdict != 'approve'", command="touch noted")
    task = flow(scratch, [node("review", type="review", optional=True), after], exit=1)
    assert task["files"] == ["noted"] and "No later review approved" in task["summary"]


def test_a_person_picks_from_a_closed_set(scratch):
    nodes = [node("bad", command="echo broken; false"), node("after", "bad", command="touch x")]
    task = flow(scratch, nodes, policies=ASKING, exit=4)
    assert task["request"]["choices"] == ["retry", "skip", "stop"] and "broken" in task["waiting_on"]
    assert scratch.cli("answer", task["id"], "ignore").returncode == 2
    decide(scratch, task, "retry", exit=4)
    task = decide(scratch, task, "skip", exit=0)
    assert list(children(scratch, task)) == ["bad", "bad#2", "after"] and "without `bad`" in task["caveats"][-1]


def test_a_role_may_decide_and_a_replan_keeps_finished_nodes(scratch, model):
    first, bad = node("first", command="echo 1 >> count"), node("bad", "first", command="false")
    model.script([finish("answered", "Another way.", result={"choice": "replan"})], when="Decide what")
    wrong, right = ({"nodes": [first, node("good", after, command="touch good")]} for after in ("frist", "first"))
    model.script([call("plan", workflow=wrong), call("plan", workflow=right)], when="Replan")
    task = flow(scratch, [first, bad], policies=ASKING | {"decided_by": "researcher"}, exit=0)
    assert list(children(scratch, task)) == ["first", "bad", "decision:1", "replan:1", "good"]
    assert "did you mean `first`" in model.requests[-1].last
    assert scratch.git("show", f"{task['branch']}:count") == "1"


def test_slow_and_failed_optional_nodes_leave_the_rest_to_an_approval(scratch):
    nodes = [
        node("slow", command="sleep 600", timeout_s=0.5, optional=True),
        node("quick", command="echo the disk is full"),
        node("ask", "slow", "quick", approval="Clean up?"),
        node("act", "ask", command="touch cleaned"),
    ]
    for word, exit, files in (("reject", 1, []), ("approve", 0, ["cleaned"])):
        task = flow(scratch, nodes, policies={"max_attempts": 2}, exit=4)
        (asking,) = scratch.json("inbox")
        assert asking["request"]["details"]["from quick"] == '"the disk is full"'
        scratch.json(word, asking["id"], exit=0)
        assert scratch.json("wait", task["id"], exit=exit)["files"] == files


@pytest.mark.parametrize(("command", "exit"), [(CHECK, 0), ("true", 1), ("no-such-program", 1)])
def test_a_command_can_be_required_to_fail(scratch, command, exit):
    task = flow(scratch, [node("red", command=command, expect="fail")], exit=exit)
    assert task["outcome"] == ("error" if exit else "answered")


def test_a_reviewer_checks_progress_and_the_report_maps_criteria_to_evidence(scratch, model):
    model.script([finish("answered", "Is b wanted?", result={"choice": "ask"})])
    criteria = [{"text": "b exists", "check": "test -e b"}, {"text": "It is fast"}]
    nodes = [node("a", command="touch a"), node("a2", "a", command="true"), node("b", "a2", command="touch b")]
    keys = {"intent": {"summary": "Two files", "criteria": criteria}, "policies": {"review_every": {"nodes": 2}}}
    task = flow(scratch, nodes, exit=4, **keys)
    assert "Is b wanted?" in task["waiting_on"] and "b" not in children(scratch, task)
    assert "b exists" in model.requests[0].opening and "touch a" in model.requests[0].opening
    shown, unshown = decide(scratch, task, "go_on", exit=0)["criteria"]
    assert "`test -e b` passed" in shown["evidence"] and unshown == {"criterion": "It is fast", "evidence": None}
    assert "It is fast: no evidence" in scratch.cli("show", task["id"]).stdout


def test_a_workflow_is_found_by_name_and_may_contain_another(scratch):
    inner = "nodes:\n- id: make\n  depends_on:\n  command: echo 7 | tee made\npolicies:\n"
    outer = "\ufeffnodes:\r\n- {id: sub, workflow: inner}\r\n- {id: use, depends_on: [sub], command: cat made}\r\n"
    scratch.write({"workflows/inner.yaml": inner}, under=scratch.home)
    scratch.commit({".longrein/workflows/Outer.YML": outer})
    task = scratch.json("run", "--workflow", "outer", "Make it", "--no-check", exit=0)
    assert task["result"] == {"sub": {"make": 7}, "use": 7} and task["title"] == "Make it"
    assert "make: echo 7" in scratch.cli("show", task["id"]).stdout


def test_a_killed_supervisor_loses_no_node_and_repeats_no_change(scratch):
    with Web() as web:
        # Only the first request is fatal.
        web.pages["/"] = lambda handler: handler.answer(b"") if web.seen[1:] else kill_supervisor(scratch)
        nodes = [node("a", command="echo a >> log"), node("b", "a", command=f"echo b >> log; curl -s {web.url}")]
        nodes.append(node("c", "b", command="echo c >> log"))
        task = flow(scratch, nodes, "--allow-host", web.host, exit=0)
    assert len(web.seen) == 2
    assert scratch.git("show", f"{task['branch']}:log") == "a\nb\nc" and len(task["children"]) == 3


def test_the_live_view_and_show_have_the_state_of_each_node(scratch):
    inner = {"nodes": [node("ask", approval="Go on?")]}
    path = written(scratch, [node("sub", workflow=inner), node("last", "sub", command="true")])
    screen, terminal = pty.openpty()
    argv = scratch.argv("run", "--workflow", path)
    with subprocess.Popen(argv, cwd=scratch.repo, env=scratch.env, stdout=terminal), open(screen, "rb") as reader:
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # A terminal ends with an error.
            while part := reader.read1():
                drawn += part
    shown = re.sub(r"\x1b\[\d*m", "", drawn.decode())
    assert "    ask · approval · waiting_for_approval" in shown and re.search(r"pending +last", shown)


def test_the_manuals_examples_are_valid_and_a_workflow_can_be_run_again(scratch):
    for number, text in enumerate(re.findall("```yaml\n(.*?)```", MANUAL.read_text(), re.DOTALL)):
        scratch.write({f"workflows/example-{number}.yaml": text}, under=scratch.home)
        assert scratch.json("run", "--workflow", f"example-{number}", "--dry-run", exit=0)["nodes"]
    first = scratch.json("run", "--workflow", "example-1", "--no-check", exit=0)
    again = scratch.json("retry", first["id"], exit=0)
    assert scratch.git("show", f"{again['branch']}:built.json") == '["built api","built web"]'


def test_what_a_person_adds_reaches_nodes_that_start_later_at_any_depth(scratch, model):
    model.script([ANSWER])
    nodes = [node("ask", approval=True), node("sub", "ask", workflow={"nodes": [node("look", type="research")]})]
    task = flow(scratch, nodes, exit=4)
    scratch.json("steer", task["id"], "Leave the tests alone", exit=0)
    scratch.json("approve", task["children"][0], exit=0)
    scratch.json("wait", task["id"], exit=0)
    assert "Leave the tests alone" in model.requests[0].opening


def test_optional_does_not_lift_the_verdict_of_a_review_of_one_item(scratch, model):
    model.script([APPROVE])
    model.script([OBJECT], when='"second"')
    task = flow(scratch, [node("review", type="review", for_each=["first", "second"], optional=True)], exit=1)
    assert "asks for changes" in task["summary"]


@pytest.mark.parametrize(("minutes", "reviews"), [(0.0001, 1), (600, 0)])
def test_progress_is_reviewed_once_the_minutes_have_passed(scratch, model, minutes, reviews):
    model.script([finish("answered", "On course.", result={"choice": "go_on"})])
    nodes = [node("a", command="sleep 0.1"), node("b", "a", command="true")]
    task = flow(scratch, nodes, exit=0, policies={"review_every": {"minutes": minutes}})
    assert list(children(scratch, task)) == ["a", *["decision:1"] * reviews, "b"]


def test_a_review_with_no_verdict_is_told_what_to_send(scratch, model):
    model.script([finish("answered", "Looks good."), APPROVE])
    flow(scratch, [node("review", type="review")], exit=0)
    assert '"enum":["approve","request_changes"]' in model.requests[-1].last


def test_a_null_item_starts_no_command(scratch):
    nodes = [node("list", command="echo '[1, null]'"), node("each", "list", for_each="list.result", command="true")]
    task = flow(scratch, nodes, exit=1)
    assert "cannot be null" in task["summary"] and list(children(scratch, task)) == ["list"]


def test_a_sole_commit_stands_for_the_workflow_and_no_agent_is_quoted(scratch):
    task = flow(scratch, [node("a", command="touch a")], exit=0, goal="Add a file")
    assert subjects(scratch, task) == ["Add a file"]
    named = scratch.git("log", "-1", "--format=%(trailers:key=Longrein-Task,valueonly)", task["branch"])
    assert named.split() == [*task["children"], task["id"]]
    assert "summary   1 node: 1 done." in scratch.cli("show", task["id"]).stdout


def test_what_the_agents_of_a_list_said_reaches_its_dependents(scratch, model):
    model.script([finish("answered", "It is fine.")])
    nodes = [node("each", type="research", for_each=["a", "b"])]
    nodes.append(node("tell", "each", env={"SAID": "each.result"}, command='echo "$SAID"'))
    assert flow(scratch, nodes, exit=0)["result"]["tell"] == ["It is fine.", "It is fine."]


def test_what_only_looks_like_a_number_or_a_switch_stays_as_it_was_written(scratch):
    text = """
    nodes:
      - {id: each, for_each: [3.10, no, 010, 7, {on: 1.50}], command: 'echo "<$ITEM>"'}
      - {id: version, command: echo 1.10}
      - {id: count, command: echo 3, result: {type: string}}
      - {id: quiet, command: "true"}
      - {id: none, for_each: [], command: "false"}
      - id: after
        depends_on: [none, quiet]
        when: length(none.result) == `0` && quiet.result == ''
        command: echo 2.5
    """
    scratch.write({"workflows/odd.yaml": text}, under=scratch.home)
    result = scratch.json("run", "--workflow", "odd", "--no-check", exit=0)["result"]
    assert result["each"] == ["<3.10>", "<no>", "<010>", "<7>", '<{"on":"1.50"}>']
    assert [result[id] for id in ("version", "count", "after")] == ["1.10", "3", 2.5]


def test_a_slip_deep_in_a_condition_never_skips_a_branch(scratch):
    scan = node("scan", command="""echo '{"tests": {"status": "red"}}'""")
    typed = scan | {"result": {"properties": {"tests": {"properties": {"status": {"enum": ["red", "green"]}}}}}}
    slips = ("statsu == 'red'", "status == 'rde'")
    gates = [node("gate", "scan", when=f"scan.result.tests.{test}", command="false") for test in slips]
    assert "`statsu`" in flow(scratch, [scan, gates[0]], exit=1)["summary"]
    for gate, words in zip(gates, ("did you mean `status`", "red, green"), strict=True):
        done = scratch.cli("run", "--workflow", written(scratch, [typed, gate]))
        assert done.returncode == 2 and words in done.stderr


def test_a_review_that_objected_is_not_skipped_by_its_own_condition(scratch, model):
    def stubborn(request):
        return finish("no_change") if "earlier attempt" in request.opening else [FIX, DONE]

    model.script(stubborn, when="Write")
    model.script([OBJECT], when="Judge")
    review = node("review", "code", type="review", goal="Judge", when="code.outcome == 'delivered'", on_failure="code")
    task = flow(scratch, [node("code", type="implementation", goal="Write"), review], exit=1)
    assert "asks for changes" in task["summary"] and not task["branch"]


def test_optional_lifts_no_objection_and_no_conflict_that_is_nested(scratch, model):
    model.script([OBJECT])
    inner = {"nodes": [node("review", type="review")]}
    assert "asks for changes" in flow(scratch, [node("qa", workflow=inner, optional=True)], exit=1)["summary"]
    racing = node("each", for_each=["x", "y"], command="echo $ITEM > f", optional=True)
    assert flow(scratch, [racing], policies={"on_conflict": "stop"}, exit=1)["cause"] == "conflict"
