"""Every front that reads a ledger copes with each kind of event, and with a ledger that was purged."""

from msgspec import inspect

from longrein.client import Client
from longrein.client.reading import timeline
from longrein.console import markup, steps
from longrein.core import events as e
from tests.calc import DONE, FIX, run

TEXT = "<script>"


def sample(kind, blob):
    match kind:
        case inspect.StructType(cls=e.Blob):
            return blob
        case inspect.StructType():
            return kind.cls(**{field.name: sample(field.type, blob) for field in kind.fields if field.required})
        case inspect.VarTupleType():
            return (sample(kind.item_type, blob),)
        case inspect.UnionType():
            return sample(kind.types[0], blob)
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.DictType():
            return {TEXT: TEXT}
        case inspect.IntType() | inspect.FloatType() | inspect.BoolType():
            return 1
    return TEXT


def test_each_kind_of_event_has_a_line_and_details_that_stay_text(scratch):
    with Client(scratch.repo, home=scratch.home) as client:
        task = client.get(run(scratch, [FIX, DONE], exit=0)["id"])
        blob = client.store.put(task.id, f"diff --git a/x b/x\n@@ -0,0 +1 @@\n+{TEXT}\n".encode())
        for kind in e.Event.__subclasses__():
            entry = e.Entry(1, 0.0, sample(inspect.type_info(kind), blob))
            assert timeline.describe(entry.event).text, kind
            (step,) = steps.steps([entry])
            page = markup.render("event.html", None, task=task, details=list(steps.details(client.store, step.entries)))
            assert TEXT not in page and "(nothing)" not in page, kind


def test_a_purged_task_is_shown_as_erased_and_not_as_unverified(scratch, console):
    id = run(scratch, [DONE, FIX, DONE], exit=0)["id"]
    scratch.json("purge", id, "--yes", exit=0)
    for path in ("/", "/review", f"/api/tasks/{id}/log?full=true", f"/tasks/{id}/events/1"):
        assert console.get(path).status == 200
    for path in (f"/tasks/{id}", f"/tasks/{id}/export", f"/tasks/{id}/diff"):
        page = console.get(path).text
        assert "no longer kept" in page and "not verified" not in page and "Fix add" not in page
    assert scratch.json("review", exit=0)["delivered"] == 1


def test_a_workflow_is_submitted_with_no_goal(scratch, console):
    workflow = {"nodes": [{"id": "a", "command": "echo 7"}]}
    task = console.post("/api/tasks", {"workflow": workflow, "no_check": True}).json
    assert scratch.json("wait", task["id"], exit=0)["result"] == {"a": 7}
    assert "The goal is empty" in console.post("/api/tasks", {}).json["error"]
