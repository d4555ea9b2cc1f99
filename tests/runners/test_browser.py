"""Real Chromium on a virtual screen, with a person played by real key presses and clicks."""

import asyncio
import json
import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import AsyncExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote_plus

import pytest

from longrein.core.config import BrowserConfig
from longrein.environment.browser import banner
from longrein.environment.browser.window import Window
from longrein.testing import call, finish
from tests.admin_site import PASSWORD, USER
from tests.calc import role
from tests.remains import kept, kill_supervisor
from tests.supervisor.crashing import alive, descendants, processes_naming, supervisor_pid

pytestmark = pytest.mark.slow


@contextmanager
def announcing(*argv, **options):
    """A server that prints where it is, once it is up."""
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, **options) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


class Person:
    def __init__(self, scratch):
        self.scratch = scratch

    def hands(self, *args):
        env = {"PATH": os.defpath, "DISPLAY": self.scratch.env["DISPLAY"]}
        return subprocess.run(["xdotool", *args], env=env, check=True, capture_output=True, text=True).stdout

    def window(self):
        id = self.hands("search", "--onlyvisible", "--name", "Chromium$").split()[-1]
        self.hands("windowfocus", "--sync", id)
        return id

    def types(self, text):
        self.window()
        self.hands("type", text)

    def logs_in(self, task):
        assert task["request"]["topic"] == "hand_over", task
        self.types(f"{USER}\t{PASSWORD}\n")
        return self._afterwards(task, lambda: None)

    def agrees(self, task):
        """Presses the banner's first button, which is in the window's bottom left corner."""
        height = int(self.hands("getwindowgeometry", id := self.window()).rpartition("x")[2])
        return self._afterwards(
            task, lambda: self.hands("mousemove", "--window", id, "70", str(height - 36), "click", "1")
        )

    def _afterwards(self, task, act):
        def answered():
            act()
            return any(event["id"] == task["request"]["id"] for event in self.scratch.events(task["id"], "answered"))

        self.scratch.until(answered, 30)
        return self.scratch.json("wait", task["id"])


@pytest.fixture
def person(empty):
    with announcing("Xvfb", "-displayfd", "1", "-screen", "0", "1280x1000x24", "-nolisten", "tcp") as display:
        empty.env["DISPLAY"] = f":{display}"
        yield Person(empty)
        empty.cli("down")


class Admin:
    def __init__(self, folder, port):
        self.folder, self.host = folder, f"127.0.0.1:{port}"
        self.list = f"http://{self.host}/admin/admin_site/order/"
        self.log_in = [opening(f"http://{self.host}/admin/"), step("hand_over", reason="Log in.", until="Log out")]
        self.add = [
            opening(f"{self.list}add/"),
            step("fill", role="textbox", name="Item:", value="Größere Bücher"),
            step("select", role="combobox", name="Speed:", option="By courier"),
            step("click", role="button", name="Save"),
        ]
        self.prove = step("prove", url=self.list, text="Größere Bücher")

    @property
    def orders(self):
        with closing(sqlite3.connect(self.folder / "site.db")) as db:
            return db.execute("SELECT item, speed FROM admin_site_order").fetchall()


@pytest.fixture
def admin(tmp_path):
    with announcing(sys.executable, "-m", "tests.admin_site", tmp_path, cwd=Path(__file__).parents[2]) as port:
        yield Admin(tmp_path, port)


@contextmanager
def serving(pages):
    """A page is its HTML, or a status and a location. Every connection and request is noted."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def setup(self):
            seen.append("connection")
            super().setup()

        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            seen.append(f"{self.command} {self.path} {body}".strip())
            page = pages.get(self.path.partition("?")[0], "")
            self.send_response(200 if isinstance(page, str) else page[0])
            self.send_header("Content-Type", "text/javascript" if self.path.endswith(".js") else "text/html")
            if not isinstance(page, str):
                self.send_header("Location", page[1])
            self.end_headers()
            self.wfile.write(page.replace("$PATH", self.path).encode() if isinstance(page, str) else b"")

        do_POST = do_PUT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}", seen
        server.shutdown()


def step(do, **arguments):
    return {"do": do, **arguments}


def opening(url):
    return step("open", url=url)


def steps(*each):
    return call("steps", steps=each)


def browse(scratch, host, script, *options, exit):
    scratch.model.script(script)
    return scratch.json("run", "Order books", *(options or ("--role", "browser")), "--allow-host", host, exit=exit)


def browsers(scratch):
    return processes_naming("", descendants(supervisor_pid(scratch)), "chromium")


def test_log_in_by_hand_confirm_on_the_page_verify_and_run_it_again_with_no_model(empty, model, person, admin):
    task = browse(empty, admin.host, [steps(*admin.log_in, *admin.add, admin.prove), finish()], exit=4)
    assert [waiting["id"] for waiting in empty.json("inbox")] == [task["id"]]
    task = person.logs_in(task)
    fields = task["request"]["details"]["arguments"]["fields"]
    assert (fields["item"], fields["csrfmiddlewaretoken"], admin.orders) == ("Größere Bücher", "[hidden]", [])
    task = person.agrees(task)
    assert (task["outcome"], task["verified"], task["usage"]["requests"]) == ("delivered", True, 2)
    assert admin.orders == [("Größere Bücher", "courier")] and len(empty.events(task["id"], "screenshot")) == 7
    everything = kept(empty)
    assert b"By courier" in everything
    assert PASSWORD.encode() not in everything and quote_plus(PASSWORD).encode() not in everything

    empty.write({"order.yaml": empty.cli("steps", "show", task["id"]).stdout.replace("Größere", "Kleinere")})
    empty.env = {name: value for name, value in empty.env.items() if name not in model.env("messages")}
    task = person.logs_in(empty.json("steps", "run", "order.yaml", "--allow-host", admin.host, exit=4))
    empty.json("approve", task["id"])
    assert empty.json("wait", task["id"], exit=0)["verified"] and len(model.requests) == 2
    assert admin.orders[1:] == [("Kleinere Bücher", "courier")]


def test_a_kill_just_after_the_submit_leaves_one_record(empty, model, person, admin):
    script = [steps(*admin.log_in, *admin.add), steps(*admin.log_in, *admin.add), steps(admin.prove), finish()]
    unattended = role(empty, "extends: browser\nunattended: [browser.send]")
    task = browse(empty, admin.host, script, *unattended, exit=4)
    (admin.folder / "stall").touch()
    person.types(f"{USER}\t{PASSWORD}\n")
    empty.until(lambda: admin.orders)
    old = browsers(empty)
    kill_supervisor(empty)
    (admin.folder / "stall").unlink()
    assert old and empty.until(lambda: not any(map(alive, old)))

    # The model is told, and tries again all the same. Even a role that needs no confirmation cannot do that alone.
    task = person.logs_in(empty.json("wait", task["id"], exit=4))
    assert "may have been sent. Do not repeat it" in model.requests[1].last
    assert task["request"]["topic"] == "effect_unknown"
    empty.json("reject", task["id"])
    assert empty.json("wait", task["id"], exit=0)["verified"] and len(admin.orders) == 1


def test_no_kind_of_request_reaches_a_host_that_is_not_listed(empty, model):
    with serving({}) as (other, reached):
        attempts = f"""
            fetch("http://{other}/fetch").catch(() => {{}});
            new WebSocket("ws://{other}/socket");
            new Worker(URL.createObjectURL(new Blob(['fetch("http://{other}/worker")'])));
            navigator.serviceWorker.register("/worker.js");
            navigator.serviceWorker.onmessage = event =>
                document.body.append(window.SharedWorker ? "Unwatched" : event.data);
        """
        worker = f"""oninstall = event => event.waitUntil(fetch("http://{other}/service").catch(() => {{}})
            .then(() => clients.matchAll({{includeUncontrolled: true}}))
            .then(all => all[0].postMessage("All tried")));"""
        page = f'<img src="http://{other}/image"><a href="/away">Away</a><script>{attempts}</script>'
        with serving({"/": page, "/worker.js": worker, "/away": (302, f"http://{other}/")}) as (host, _):
            script = [
                steps(
                    opening(f"http://{host}/"),
                    step("expect", text="All tried"),
                    step("click", role="link", name="Away"),
                ),
                steps(opening(f"http://{other}/")),
                steps(opening("file:///nothing")),
                finish("gave_up"),
            ]
            task = browse(empty, host, script, exit=3)
    assert not reached and "3. click: Done." in model.requests[1].last
    assert [refusal["what"] for refusal in task["refusals"]] == [f"connect to {other}", f"open http://{other}/"]
    assert "steps[0].url" in model.requests[3].last


def test_a_scripts_change_waits_and_success_must_survive_a_reload(empty, model):
    save = """fetch('/api', {method: 'PUT', body: '{&quot;n&quot;: 1}'}).then(() => document.body.append('Saved'))"""
    empty.write({"config.toml": "[browser]\nstep_timeout_s = 10"}, under=empty.home)
    with serving({"/": f'<button onclick="{save}">Save</button>'}) as (host, seen):
        saving = (opening(f"http://{host}/"), step("click", role="button", name="Save"), step("expect", text="Saved"))
        script = [steps(*saving), steps(*saving, step("prove", url=f"http://{host}/", text="Saved")), *[finish()] * 4]
        id = browse(empty, host, script, exit=4)["id"]
        empty.json("reject", id)
        assert empty.json("wait", id, exit=4)["request"]["details"]["arguments"]["fields"] == {"n": "1"}
        assert not any("PUT" in request for request in seen) and "No later step was run" in model.requests[1].last
        empty.json("approve", id)
        task = empty.json("wait", id, exit=1)
    assert seen.count('PUT /api {"n": 1}') == 1 and "3. expect: Done." in model.requests[2].last
    assert task["cause"] == "not_delivered" and "not read back" in task["summary"]


def test_a_code_that_the_site_repeats_reaches_no_record_and_no_screenshot(empty, model, person):
    form = '<form action="/next"><input name="code" autofocus></form>'
    echo = '<body style="margin: 0"><p style="width: 600px">Accepted $PATH</p><input type="password" aria-label="Pin">'
    with serving({"/": form, "/next": echo}) as (host, seen):
        script = [
            steps(
                opening(f"http://{host}/"),
                step("hand_over", reason="Enter the code."),
                step("extract", role="paragraph"),
            ),
            steps(step("fill", role="textbox", name="Pin", value="guess")),
            finish("answered"),
        ]
        images = []
        for code in ("739184", "205566"):
            task = browse(empty, host, script, exit=4)
            person.types(f"{code}\n")
            empty.until(lambda code=code: f"GET /next?code={code}" in seen)
            assert person.agrees(task)["outcome"] == "answered" and code.encode() not in kept(empty)
            images.append(empty.events(task["id"], "screenshot")[-1]["image"])
    assert "Accepted /next?code=[hidden]" in model.requests[1].last and "Only the user" in model.requests[2].last
    assert images[0] == images[1]


def test_a_window_is_held_for_a_bounded_time_and_outlives_neither_supervisor_nor_task(empty, model):
    empty.write({"config.toml": "[browser]\nhold_minutes = 0.01"}, under=empty.home)
    with serving({"/": "Hello"}) as (host, _):
        asking = steps(opening(f"http://{host}/"), step("confirm", question="Is this the right shop?"))
        id = browse(empty, host, [asking] * 3, exit=4)["id"]
        empty.until(lambda: not browsers(empty))
        empty.write({"config.toml": ""}, under=empty.home)
        empty.json("approve", id)
        assert empty.json("wait", id, exit=4)["waiting_on"] == "Is this the right shop?"
        assert "window was lost" in model.requests[1].last and (held := browsers(empty))
        assert empty.cli("down").returncode == 0 and empty.until(lambda: not any(map(alive, held)))
        empty.json("approve", id)
        empty.json("wait", id, exit=4)
        held = empty.until(lambda: browsers(empty))
        empty.json("cancel", id)
        empty.until(lambda: not any(map(alive, held)))


def test_saved_steps_go_on_after_the_last_change_and_say_which_one_failed(empty):
    empty.write({"config.toml": "[browser]\nstep_timeout_s = 10"}, under=empty.home)
    with serving({"/": '<form method="post" action="/done"><button>Pay</button></form>'}) as (host, seen):
        paying = [
            opening(f"http://{host}/"),
            step("click", role="button", name="Pay"),
            step("confirm", question="Paid?"),
        ]
        saved = {"goal": "Pay", "steps": [*paying, step("prove", url=f"http://{host}/done", text="Receipt")]}
        empty.write({"pay.json": json.dumps(saved)})
        id = empty.json("steps", "run", "pay.json", "--allow-host", host, exit=4)["id"]
        empty.json("approve", id)
        assert empty.json("wait", id, exit=4)["waiting_on"] == "Paid?"
        kill_supervisor(empty)
        empty.json("approve", id)
        assert empty.json("wait", id, exit=3)["summary"].startswith("Step 4 (browser.prove) failed")
    assert seen.count("POST /done") == 1


def test_a_workflows_node_can_work_in_the_browser(empty, model):
    with serving({"/": "<h1>Seven lamps</h1>"}) as (host, _):
        role(empty, f"extends: browser\nhosts: ['{host}']", name="shop")
        empty.write({"stock.yaml": "nodes: [{id: look, role: shop, goal: Read the stock.}]"})
        reading = steps(opening(f"http://{host}/"), step("extract", role="heading"))
        model.script([reading, finish("answered", result="7")])
        assert empty.json("run", "--workflow", "stock.yaml", "Count lamps", exit=0)["result"] == {"look": "7"}
    assert "2. extract: Seven lamps" in model.requests[1].last


def test_a_change_that_the_site_turned_down_is_not_proved_by_what_was_there_before(empty):
    form = '<p>Order: lamps</p><form method="post" action="/order"><button>Order</button></form>'
    with serving({"/": form, "/order": (403, "/")}) as (host, _):
        ordering = steps(opening(f"http://{host}/"), step("click", role="button", name="Order"))
        proving = steps(step("prove", url=f"http://{host}/", text="Order: lamps"))
        id = browse(empty, host, [ordering, proving, *[finish()] * 4], exit=4)["id"]
        empty.json("approve", id)
        assert "turned down" in empty.json("wait", id, exit=1)["summary"]


def test_a_question_can_be_withdrawn_just_as_its_browser_goes():
    """A cancellation that got lost here would keep the supervisor from ever ending."""

    async def withdrawn(port):
        async with AsyncExitStack() as stack:
            page = (await Window.open(BrowserConfig(headless=True), port, stack)).page
            asking = asyncio.create_task(banner.ask(page, "Is this the right shop?", hand_over=False))
            await page.wait_for_selector("longrein-banner", state="attached")
            page.on("close", lambda _: asking.cancel())
            await page.close()
            await asyncio.wait([asking])
            return asking.cancelled()

    with serving({}) as (host, _):
        assert asyncio.run(withdrawn(int(host.partition(":")[2])))
