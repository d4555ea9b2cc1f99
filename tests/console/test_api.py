"""The HTTP API and the pages, as a script sees them."""

import json
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from longrein.client import Client
from longrein.console.access import Access
from longrein.core.events import Compacted, Screenshot
from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, GIVE_UP, WRONG_FIX, role, run, shell
from tests.served import served

ASKS_FIRST = "extends: builder\nask_first: [shell]"


def settled(scratch, console, id):
    def task():
        found = console.get(f"/api/tasks/{id}").json
        return found if found["outcome"] or found["request"] else None

    return scratch.until(task)


def test_a_task_is_submitted_approved_read_and_applied(scratch, console):
    role(scratch, ASKS_FIRST)
    scratch.model.script([shell("echo looking"), FIX, DONE])
    id = console.post("/api/tasks", {"goal": "Fix add", "role": "custom", "checks": [CHECK]}).json["id"]
    asked = settled(scratch, console, id)["request"]
    assert [task["id"] for task in console.get("/api/inbox").json] == [id]

    stale = console.post(f"/api/tasks/{id}/approve", {"request": "an earlier one"})
    assert (stale.status, "asks for something else" in stale.json["error"]) == (400, True)
    assert console.post(f"/api/tasks/{id}/approve", {"request": asked["id"]}).status == 200

    assert settled(scratch, console, id) == scratch.json("show", id)
    assert console.get("/api/tasks").json == scratch.json("ls")
    assert console.get(f"/api/tasks/{id}/log?full=true").json == scratch.events(id)
    assert "+    return a + b" in console.get(f"/api/tasks/{id[:6]}/diff").json["diff"]
    assert console.get(f"/api/tasks/{id}/contract").json["reach"]["checks"] == [CHECK]

    scratch.write({"calc.py": "def add(a, b):\n    return b - a\n"})
    assert console.post(f"/api/tasks/{id}/apply").status == 409
    scratch.git("checkout", "calc.py")
    assert console.post(f"/api/tasks/{id}/apply").json["merged"]
    assert "a + b" in (scratch.repo / "calc.py").read_text()


def test_the_stream_gives_each_event_once_and_resumes(scratch, console):
    scratch.model.script([FIX, DONE])
    id = console.post("/api/tasks", {"goal": "Fix add", "checks": [CHECK]}).json["id"]

    def streamed(**options):
        text = console.get(f"/api/tasks/{id}/events", **options).text
        return [json.loads(data) for data in re.findall(r"^data: (.*)$", text, re.MULTILINE)]

    events = streamed()
    assert events == console.get(f"/api/tasks/{id}/log").json
    assert events[-1]["outcome"] == "delivered"
    assert streamed(headers={"Last-Event-ID": "3"}) == events[3:]
    assert console.get(f"/api/tasks/{id}/events?after={len(events)}").status == 204


def test_nothing_is_served_without_the_token_or_to_another_host_or_origin(scratch):
    with served(scratch, "--name", "127.0.0.1", "--name", "desk.test") as console:
        described = console.get("/api/openapi.json").json["paths"]
        routes = [(method.upper(), path.format(id="abc")) for path in described for method in described[path]]
        pages = [("GET", path) for path in ("/", "/new", "/review", "/tasks/abc", "/api/openapi.json", "/other")]
        assert ("POST", "/api/tasks/abc/approve") in routes
        for method, path in routes + pages:
            bare = console.request(method, path, signed=False)
            assert (bare.status, console.token in bare.text) == (401, False)
            assert console.request(method, f"{path}?token=wr%C3%B6ng", signed=False).status == 401
            for header in ({"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Host": "localhost.other.test"}):
                refused = console.request(method, path, headers=header)
                assert (refused.status, console.token in refused.text) == (403, False)
        assert console.get("/", headers={"Host": "desk.test", "Origin": "https://desk.test"}).status == 200
        assert "Set-Cookie" not in console.get(f"/?token={console.token}", signed=False).headers
    assert scratch.json("ls") == []


def test_the_address_that_opens_a_browser_works_once():

    access = Access([])
    request = make_mocked_request("GET", f"/?ticket={access.ticket}", {"Host": "localhost"})
    with pytest.raises(web.HTTPSeeOther) as sent:
        access.check(request)
    assert sent.value.location == f"/?token={access.token}"
    with pytest.raises(web.HTTPUnauthorized):
        access.check(request)


def test_bad_requests_say_what_is_wrong(scratch, console):
    for answer, status, words in (
        (console.post("/api/tasks", b"{"), 400, "one JSON object"),
        (console.post("/api/tasks", b'{"goal": "\xff"}'), 400, "one JSON object"),
        (console.post("/api/tasks", b"[" * 100_000), 400, "one JSON object"),
        (console.post("/api/tasks", {"goal": " "}), 400, "The goal is empty"),
        (console.post("/api/tasks", {"goal": "x", "check": ["true"]}), 400, "did you mean `checks`"),
        (console.post("/api/tasks", {"goal": "x", "role": "bilder"}), 400, "builder"),
        (console.post("/api/tasks", {"goal": "x" * 2_200_000}), 413, "size"),
        (console.get("/api/tasks?limit=0"), 400, "limit"),
        (console.get("/api/tasks/nothing"), 404, "There is no task"),
        (console.get("/api/review?since=soon"), 400, "such as 90m"),
        (console.get("/api/tasks/nothing/cancel"), 405, "Not Allowed"),
    ):
        assert (answer.status, words in answer.json["error"]) == (status, True), answer
    assert scratch.json("ls") == []
    taken = scratch.cli("console", "--port", console.host.partition(":")[2])
    assert (taken.returncode, "Cannot listen" in taken.stderr) == (2, True)


def test_the_overview_filters_and_searches_and_says_whose_failure_it_was(scratch, console):
    scratch.model.script([WRONG_FIX, *[DONE] * 4], when="Größe")
    scratch.model.script([finish("no_change", "It is fine.")], when="100%")
    failed = scratch.json("run", "Fix the Größe", "--check", CHECK, exit=1)["id"]
    fine = scratch.json("run", "Reach 100% of it", "--no-check", exit=3)["id"]

    def listed(query):
        return re.findall(r'<li id="task-(\w+)"', console.get(f"/?{query}").text)

    assert listed("") == listed("q=builder") == [fine, failed]
    assert listed("show=failed") == listed("q=GR%C3%96SSE+fix") == listed(f"q={failed[:7]}") == [failed]
    assert listed("show=completed") == listed("q=%25") == [fine]
    assert listed("q=_") == listed("show=queued") == listed("q=fix&show=completed") == []
    assert "The model’s." in console.get(f"/tasks/{failed}").text  # noqa: RUF001

    broken = run(scratch, [GIVE_UP], "--check", "no-such-program", exit=1)["id"]
    assert "The environment’s." in console.get(f"/tasks/{broken}").text  # noqa: RUF001


def test_a_long_ledger_and_a_long_output_are_shown_in_parts(scratch, console):
    reads = [[call("read", path="calc.py", offset=1, limit=limit) for limit in range(1, 91)]]
    id = run(scratch, [shell("seq 50000"), *reads, GIVE_UP], "--no-check")["id"]
    newest = console.get(f"/tasks/{id}").text
    (before,) = re.findall(rf"/tasks/{id}\?before=(\d+)", newest)
    assert "seq 50000" not in newest
    assert "seq 50000" in console.get(f"/tasks/{id}?before={before}").text

    seq = scratch.events(id, "call_ended")[0]["seq"]
    assert "Download the whole" in console.get(f"/tasks/{id}/events/{seq}").text
    assert console.get(f"/tasks/{id}/events/{seq}?whole=1").text.split() == [str(n + 1) for n in range(50000)]


def test_alarms_show_and_a_purged_task_still_has_its_pages(scratch, console):
    scratch.write({"config.toml": "[guard]\nunanswered_hours = 1e-9"}, under=scratch.home)
    id = run(scratch, [call("unknown"), FIX, shell("true"), DONE], *role(scratch, ASKS_FIRST), exit=4)["id"]
    assert [alarm["task"] for alarm in console.get("/api/guard").json] == [id]
    assert f"Task {id} has waited" in console.get("/").text
    console.post(f"/api/tasks/{id}/approve")
    scratch.json("wait", id, exit=0)
    scratch.json("purge", id, "--yes")
    for path in ("/", "/review", *(f"/tasks/{id}{page}" for page in ("", "/diff", "/events/5", "/export"))):
        answer = console.get(path)
        assert (answer.status, "Fix add" in answer.text, "a + b" in answer.text) == (200, False, False)


def test_refusals_compactions_and_screenshots_are_in_the_timeline(scratch, console):
    id = run(scratch, [call("write", path=".env", content=""), shell("true")], *role(scratch, ASKS_FIRST), exit=4)["id"]
    with Client(home=scratch.home) as client:
        image, other = (client.store.put(id, data) for data in (b"\xff\xd8\xff", b"<svg onload='run()'/>"))
        seq = client.store.append(
            id, Screenshot("c1", "about:blank", image), Compacted("it was full", "So far, so good")
        ).seq
    page = console.get(f"/tasks/{id}").text
    assert all(text in page for text in ("refused: write .env", "it was full", f"/images/{image.sha256}"))
    assert "So far, so good" in console.get(f"/tasks/{id}/events/{seq}").text
    assert console.get(f"/tasks/{id}/images/{image.sha256}").headers["Content-Type"] == "image/jpeg"
    assert console.get(f"/tasks/{id}/images/{other.sha256}").status == 400
