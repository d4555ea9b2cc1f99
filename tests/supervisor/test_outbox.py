"""Notifications and traces, sent to a server of the test's own."""

import asyncio
import json
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from longrein.client import Client
from longrein.settings.places import Places
from longrein.supervisor.connection import Connection, Knock
from longrein.supervisor.outbox import Outbox
from longrein.testing import call, finish
from tests.calc import CHECK, DONE, FIX, role, run, shell
from tests.remains import kept
from tests.served import served

SECRET = "hook-3f9a61c2"


@pytest.fixture
def receiver():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, status = self.rfile.read(int(self.headers["Content-Length"])), server.status
            server.answering.wait()
            server.headers = self.headers
            (server.taken if status == 200 else server.refused).append(body)
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.taken, server.refused, server.status, server.answering = [], [], 200, threading.Event()
    server.address = f"127.0.0.1:{server.server_port}"
    server.answering.set()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.answering.set()
    server.shutdown()
    server.server_close()


def notify(scratch, receiver, more=""):
    scratch.write(
        {"config.toml": f'[notify]\nurls = ["json://{receiver.address}/{SECRET}"]\n{more}'}, under=scratch.home
    )


def titles(receiver):
    return [json.loads(body)["title"] for body in receiver.taken]


def test_a_person_is_told_once_of_a_request_and_of_an_ending(scratch, receiver):
    run(scratch, [FIX, DONE], exit=0)
    notify(scratch, receiver)
    id = run(scratch, [shell("true"), FIX, DONE], *role(scratch, "extends: builder\nask_first: [shell]"), exit=4)["id"]
    scratch.until(lambda: receiver.taken)
    scratch.json("approve", id)
    branch = scratch.json("wait", id, exit=0)["branch"]
    for command in ("down", "up", "down"):
        scratch.json(command)
    assert titles(receiver) == ["Needs you: Fix add", "Delivered: Fix add"]
    assert json.loads(receiver.taken[1])["message"].splitlines() == [
        "Made add add.",
        f"verified, {branch}",
        f"longrein show {id}",
    ]


@pytest.mark.slow
def test_a_notification_that_fails_blocks_nothing_and_is_sent_after_a_restart(scratch, receiver):
    notify(scratch, receiver, 'on = ["ended"]')
    receiver.status = 500
    receiver.answering.clear()
    run(scratch, [finish("gave_up", "No.")], exit=3)
    run(scratch, [FIX, DONE], exit=0)
    receiver.answering.set()
    scratch.until(lambda: len(receiver.refused) >= 2)
    scratch.json("down")
    receiver.status = 200
    scratch.json("up")
    scratch.until(lambda: len(receiver.taken) == 2)
    scratch.json("down")
    assert sorted(titles(receiver)) == ["Delivered: Fix add", "Gave up: Fix add"]
    assert "to notify.urls[0]: it was not accepted" in (scratch.home / "state/supervisor.log").read_text()
    assert SECRET.encode() not in kept(scratch, "state")


def test_addresses_can_be_tried_and_only_the_user_sets_them(scratch, receiver):
    assert "No address is set" in scratch.cli("notify").stderr
    urls = [f"json://{receiver.address}/{SECRET}", f"nothing://{SECRET}"]
    scratch.write({"config.toml": f"[notify]\nurls = {json.dumps(urls)}"}, under=scratch.home)
    tried = scratch.cli("notify")
    assert (tried.returncode, titles(receiver)) == (1, ["Longrein can reach you"])
    assert "notify.urls[1]  apprise does not know" in tried.stdout
    assert SECRET not in tried.stdout + tried.stderr

    scratch.write({".longrein/config.toml": f"[notify]\nurls = {json.dumps(urls)}"})
    assert "only be set in your own config.toml" in scratch.cli("run", "Fix add").stderr


def test_a_trace_has_the_task_its_requests_and_its_verbs_and_no_content(scratch, receiver):
    settings = f'[telemetry]\nendpoint = "http://{receiver.address}/v1/traces"\nheaders = {{x-team = "{SECRET}"}}'
    scratch.write({"config.toml": settings}, under=scratch.home)
    run(scratch, [call("private_name"), shell("echo private; false"), FIX, DONE], exit=0)
    (body,) = scratch.until(lambda: receiver.taken)
    *parts, task = ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0].spans

    assert (task.name, task.parent_span_id, receiver.headers["x-team"]) == ("invoke_agent builder", b"", SECRET)
    assert sorted(span.name for span in parts) == [
        *["chat scripted"] * 4,
        *("check after", "check before", "execute_tool edit", "execute_tool finish", "execute_tool shell"),
    ]
    for span in parts:
        assert (span.trace_id, span.parent_span_id) == (task.trace_id, task.span_id)
        assert task.start_time_unix_nano <= span.start_time_unix_nano <= span.end_time_unix_nano
    chat = next(span for span in parts if span.name == "chat scripted")
    assert {one.key: one.value.int_value for one in chat.attributes}["gen_ai.usage.input_tokens"] > 0
    for content in ("private", "Fix add", "calc.py", "Made add", CHECK, str(scratch.repo)):
        assert content.encode() not in body


def test_a_task_that_comes_while_the_supervisor_sends_its_last_message_is_run_by_the_next(scratch, receiver):
    notify(scratch, receiver)
    receiver.answering.clear()
    run(scratch, [finish("gave_up", "No.")], exit=3)
    with closing(Connection(Places.find(scratch.home))) as connection:
        connection.knock(Knock(stop=True))
    id = run(scratch, [FIX, DONE], "-d")["id"]
    receiver.answering.set()
    with Client(home=scratch.home) as client:
        assert scratch.until(lambda: client.get(id).outcome) == "delivered"


def test_an_alarm_is_sent_once_even_if_the_answer_comes_after_closing_time(scratch, receiver, monkeypatch):
    async def supervise():
        with Client(home=scratch.home) as client:
            outbox = Outbox(client.store)
            outbox.tick(client.config)
            outbox.alarm("disk", "The disk is nearly full.")
            receiver.answering.clear()
            threading.Timer(0.5, receiver.answering.set).start()
            await outbox.close()
            assert not outbox.pending

    monkeypatch.setattr("longrein.supervisor.outbox.CLOSE_S", 0)
    notify(scratch, receiver, 'on = ["ended"]')
    asyncio.run(supervise())
    assert not receiver.taken
    notify(scratch, receiver)
    for _ in range(2):
        asyncio.run(supervise())
    assert [json.loads(body)["message"].splitlines() for body in receiver.taken] == [
        ["The disk is nearly full.", "longrein guard"]
    ]


def test_a_turn_of_a_chat_is_no_news(scratch, receiver):
    notify(scratch, receiver)
    scratch.model.script(["Which function?"])
    with served(scratch) as console:
        id = console.post("/api/tasks", {"goal": "Help me", "chat": True}).json["id"]
        assert scratch.json("wait", id, exit=4)["request"]["topic"] == "chat"
        assert "Your answer" in console.get("/").text
    scratch.json("down")
    assert not receiver.taken
