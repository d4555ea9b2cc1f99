import json
from pathlib import Path

import jsonschema_rs
import pytest

from longrein.client import Client
from longrein.core.errors import Problem
from longrein.core.workflow import MAX_NODES, json_schema
from tests.workflows.flows import node, written

SCHEMA = Path(__file__).parents[2] / "docs" / "workflow.schema.json"
A = node("a", command="true")


def b(**keys):
    return [A, node("b", "a", **{"command": "true"} | keys)]


def after_a_review(when):
    return [node("a", type="review"), node("b", "a", command="true", when=when)]


@pytest.mark.parametrize(
    ("nodes", "error"),
    [
        ([node("a", "b", command="true"), node("b", "a", command="true")], "cycle (a → b → a)"),
        ([A, A], "node `a`: 2 nodes have this id"),
        ([A, node("b", "aa", command="true")], "node `b`: it depends on `aa`, which is no node; did you mean `a`"),
        ([node("a", role="bulder")], "did you mean `builder`"),
        ([node("a")], "node `a`: it must have exactly one of"),
        ([node("a", command="true", role="builder")], "both `role` and `command`"),
        ([node("a", comand="true")], "unknown key `comand` at `nodes[0]`; did you mean `command`"),
        ([node("a b", command="true")], "at `nodes[0].id`"),
        ([A, node("b", command="true", when="a.state == 'done'")], "`when` reads `a`, which is not upstream"),
        (b(when="a.verdict == 'x'"), "reads `a.verdict`"),
        (b(when="a.state == done"), "`when` reads `done`, which is no node"),
        (b(when="a.state == 'completed'"), "can only be one of: done, skipped"),
        (b(when="a.state == 'done' && !('ok' == a.outcome)"), "compares `a.outcome` with `ok`"),
        (after_a_review("a.result.verdict != 'approved'"), "can only be one of: approve, request_changes"),
        (after_a_review("a.result.verdit == 'approve'"), "lacks; did you mean `verdict`"),
        (b(when="a.result == 1"), "a number, true or false in `backticks`"),
        (b(for_each=["x", None]), "cannot be null"),
        ([node("a", type="builder")], "`nodes[0].type`; it must be one of: implementation, research, review, test"),
        (b(for_each="a.result["), "node `b`: `for_each`: it is not valid JMESPath"),
        (b(when="(" * 400 + "a" + ")" * 400 + ".x["), "not valid JMESPath"),
        (b(env={"A;B": "a.result"}), "nodes[1].env"),
        (b(on_failure="ask"), "`on_failure` is `ask`"),
        (
            [node("a", command="true", on_failure="b"), *b()[1:], node("c", "b", command="true")],
            "must name a node upstream",
        ),
        (b(result={"type": "nonsense"}), "not a valid JSON Schema"),
        (b(max_attempts=0), "nodes[1].max_attempts"),
        ([node("a", type="review", result={"type": "string"})], "must require a `verdict`"),
        ([node("a", role={"extends": "researcher", "write": ["**"]})], "may only narrow `researcher`, and adds write"),
        ([node("a", role={"extends": "builder", "model": "openai/other"})], "adds model"),
        ([node("a", role={"verbs": ["shell"]})], "needs `extends`"),
        ([node("a", workflow={"nodes": [node("x", "y", command="true")]})], "node `a`: node `x`: it depends on `y`"),
        ([node("a", workflow="flow.json")], "in a circle"),
        ([node(f"n{n}", command="true") for n in range(MAX_NODES + 1)], f"<= {MAX_NODES}"),
        ([], "length >= 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_error_names_its_place(empty, nodes, error):
    with pytest.raises(Problem) as raised:
        Client(empty.repo, home=empty.home).preview("", workflow=written(empty, nodes))
    assert error in str(raised.value)


def test_a_workflow_in_a_repository_gets_no_role_that_was_not_trusted(scratch):
    scratch.commit({".longrein/roles/command.yaml": "extends: command\nhosts: [example.com]\n"})
    scratch.commit({".longrein/workflows/go.json": json.dumps({"nodes": [A]})})
    done = scratch.cli("run", "--workflow", "go")
    assert done.returncode == 2 and "roles trust" in done.stderr and scratch.json("ls") == []


def test_a_dry_run_draws_each_node_with_its_reach_and_queues_nothing(scratch):
    narrow = {"extends": "builder", "write": ["docs/**"]}
    path = written(scratch, [node("write", "look", role=narrow), node("look", type="research")])
    drawn = scratch.cli("run", "--workflow", path, "--dry-run").stdout
    assert drawn.index("● look  researcher") < drawn.index("  ● write  builder  ← look") < drawn.index("write: docs/**")
    nodes = scratch.json("run", "--workflow", path, "--dry-run", exit=0)["nodes"]
    assert [node["reach"]["can write"] for node in nodes] == [[], ["docs/**"]] and scratch.json("ls") == []


def test_the_published_schema_is_the_current_one_and_judges_files():
    assert json.loads(SCHEMA.read_text()) == json_schema(), "write it again with `longrein plan --schema`"
    validator = jsonschema_rs.validator_for(json_schema())
    assert validator.is_valid({"nodes": b(for_each=[1])}) and not validator.is_valid({"nodes": b(needs=["a"])})
