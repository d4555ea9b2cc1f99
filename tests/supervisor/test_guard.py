import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from longrein.core import events as e
from longrein.core.config import Config
from longrein.supervisor import claims, guard
from longrein.supervisor.connection import is_up
from longrein.testing import Error
from tests.calc import GIVE_UP
from tests.supervisor.crashing import Gate, contract_for, launched, queue

HOUR = 3600


def alarms_at(client, now, **config):
    client.store.db.now = lambda: now
    return guard.of_store(client.places, client.store, Config(**config), supervised=True)


def test_a_dead_supervisor_with_work_is_an_alarm_and_the_guard_starts_none(scratch, model, client):
    assert scratch.json("guard", exit=0) == [] and scratch.cli("guard", "--quiet").stdout == ""
    model.script([gate := Gate(GIVE_UP)])
    id = queue(client, contract_for(scratch, no_check=True)).id
    with launched(scratch) as supervisor:
        scratch.until(lambda: gate.arrived)
        scratch.json("guard", exit=0)
        supervisor.kill()
    assert [alarm["kind"] for alarm in scratch.json("guard", exit=1)] == ["idle"]
    assert not is_up(client.places) and client.get(id).epoch == 1
    gate.open()
    scratch.json("wait", id, exit=3)
    scratch.json("guard", exit=0)


def test_the_guard_by_itself_notifies_of_an_alarm_once(scratch, client):
    heard = []

    class Listener(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.rfile.read(int(self.headers["content-length"])).decode())
            self.send_response(200)
            self.end_headers()

    queue(client, contract_for(scratch, no_check=True))
    with HTTPServer(("127.0.0.1", 0), Listener) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        config = f'notify.urls = ["json://127.0.0.1:{server.server_port}"]'
        scratch.write({"config.toml": config}, under=scratch.home)
        for _ in range(2):
            scratch.json("guard", "--notify", exit=1)
        server.shutdown()
    assert len(heard) == 1 and "no supervisor is running" in heard[0]


def test_work_that_a_live_supervisor_leaves_waiting_is_an_alarm_that_says_why(scratch, client):
    queue(client, contract_for(scratch, no_check=True))
    assert not alarms_at(client, time.time() + 60)
    (alarm,) = alarms_at(client, time.time() + 600, min_free_memory_mb=10**9)
    assert alarm.kind == "idle" and "memory" in alarm.message


def test_a_silent_session_and_an_old_request_are_alarms(scratch, client):
    contract, now = contract_for(scratch, no_check=True), time.time()
    silent, asking = (claims.claim(client.store, queue(client, contract).id, "here", 99 * HOUR) for _ in range(2))
    client.store.append(asking.id, e.Asked("q", "question", "Which one?"))
    assert not alarms_at(client, now + 600)
    assert [(alarm.kind, alarm.task) for alarm in alarms_at(client, now + HOUR)] == [("stalled", silent.id)]
    assert [(alarm.kind, alarm.task) for alarm in alarms_at(client, now + 13 * HOUR)][1:] == [("unanswered", asking.id)]


def test_a_chat_that_is_merely_open_is_no_alarm(scratch, client):
    task = claims.claim(client.store, queue(client, contract_for(scratch, no_check=True)).id, "here", HOUR)
    client.store.append(task.id, e.Asked("chat/1", "chat", "Anything else?"))
    assert not alarms_at(client, time.time() + 99 * HOUR)
    scratch.json("guard", exit=0)


def test_a_queue_that_only_grows_is_an_alarm_and_a_burst_is_not(scratch, client):
    contract, kinds = contract_for(scratch, no_check=True), []
    for hour, arriving in enumerate([30, 0, 0, 4, 4, 4]):
        alarms_at(client, hour * HOUR)
        for _ in range(arriving):
            queue(client, contract)
        client.store.append(client.store.in_state("queued")[0].id, e.Ended("cancelled", "Gone."))
        kinds.append("queue" in [alarm.kind for alarm in alarms_at(client, hour * HOUR)])
    assert kinds == [False] * 5 + [True]


def test_the_installed_units_hold_no_key_and_run_the_guard_by_itself(scratch, model):
    scratch.env["PATH"] += ':/odd "100%" folder'
    service, check, timer = map(Path, scratch.json("up", "--install", exit=0)["units"])
    assert service.parent == Path(scratch.env["HOME"], ".config/systemd/user")
    assert f'"LONGREIN_HOME={scratch.home}"' in service.read_text() and model.key not in service.read_text()
    assert '/odd \\"100%%\\" folder"' in service.read_text() and "longrein.service" not in check.read_text()
    (command,) = (line for line in check.read_text().splitlines() if line.startswith("ExecStart="))
    assert subprocess.run(command.removeprefix("ExecStart="), shell=True, env=scratch.env).returncode == 0
    assert timer.stem == check.stem


def test_a_long_wait_for_a_provider_is_an_alarm(scratch, model):
    model.interject(Error(429, "come back tomorrow", "rate_limit_error", {"retry-after": "86400"}))
    id = scratch.json("run", "Wait", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: scratch.json("show", id)["state"] == "waiting")
    assert "come back tomorrow" in scratch.json("guard", exit=1)[0]["message"]
