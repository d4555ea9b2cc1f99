"""The console and the exported report, in real Chromium."""

import base64
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from longrein.testing import call, finish
from longrein.testing.script import Reply
from tests.calc import CHECK, DONE, FIX, GIVE_UP, role, run, shell

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)

MARKUP = """</title></pre>"'><script>window.ran = 1</script><img src=x onerror="window.ran = 1"><b id=made>{{ 7*7 }}"""
ASKS_FIRST = "extends: builder\nask_first: [shell]"
PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """It confirms what it is asked, and must meet no script error and no breach of the page's policy."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("dialog", lambda dialog: dialog.accept())
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
        yield page
    assert not errors


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def state(page):
    return page.locator(".meta .pill").first


WORKFLOW = """
nodes:
  - {id: fix, type: implementation, goal: Mend it}
  - {id: sign-off, approval: "Go on?", depends_on: [fix]}
  - {id: soak, command: sleep 600, depends_on: [sign-off]}
"""


def test_a_workflow_is_watched_approved_read_and_cancelled(scratch, console, page):
    scratch.write({"workflows/release.yaml": WORKFLOW}, under=scratch.home)
    seen = threading.Event()
    scratch.model.script([lambda _: seen.wait(60) and FIX, DONE])
    page.goto(console.page("/new"))
    page.get_by_label("Goal").fill("Release the fix")
    page.get_by_label("Workflow").fill("release")
    press(page, "Queue the task")

    def graph_is(*states):
        expect(page.locator(".node text:last-child")).to_have_text(list(states))

    graph_is("running", "pending", "pending")
    expect(page.locator(".edge")).to_have_count(2)
    seen.set()
    graph_is("done", "needs you", "pending")
    press(page, "Approve")
    graph_is("done", "done", "running")

    press(page, "Pause")
    graph_is("done", "done", "paused")
    expect(page.locator(".request")).to_have_count(1)
    assert "<title>(1) Tasks" in console.get("/").text
    page.locator("[data-node=fix]").click()
    expect(state(page)).to_have_text("delivered")
    expect(page.locator(".diff .del")).to_contain_text("return a - b")
    expect(page.locator(".diff .add")).to_contain_text("return a + b")
    expect(page.locator(".diff .add .k")).to_have_text("return")
    page.get_by_role("link", name="Release the fix").first.click()
    press(page, "Cancel")
    graph_is("done", "done", "cancelled")
    (task,) = scratch.json("ls")
    assert (task["outcome"], task["branch"]) == ("cancelled", None)
    assert [node["id"] for node in console.get(f"/api/tasks/{task['id']}/graph").json] == ["fix", "sign-off", "soak"]
    report = console.get(f"/tasks/{task['id']}/export").text
    assert all(f'href="#{child}"' in report and f'id="{child}"' in report for child in task["children"])


def test_a_task_is_submitted_paused_resumed_and_cancelled_on_a_phone(scratch, console, page):
    scratch.model.script([FIX, shell("sleep 600"), shell("sleep 601")])
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(console.url)
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    page.keyboard.press("n")
    page.get_by_label("Goal").fill(f"Fix add in {'a_very_long_name' * 9}")
    page.get_by_label("Model").fill("nonsense")
    page.get_by_label("Checks").fill(f"{CHECK}\n\n")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("nonsense")
    page.get_by_label("Model").clear()
    press(page, "Queue the task")

    expect(page.locator(".timeline .executed", has_text="sleep 600")).to_contain_text("running")
    expect(page.locator(".diff .add")).to_contain_text("return a + b")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    press(page, "Pause")
    expect(state(page)).to_have_text("paused")
    press(page, "Resume")
    expect(page.locator(".timeline .executed", has_text="sleep 601")).to_be_visible()
    press(page, "Cancel")
    expect(state(page)).to_have_text("cancelled")
    expect(page.get_by_text("Changes, kept but not delivered")).to_be_visible()
    (task,) = scratch.json("ls")
    assert (task["outcome"], [check["command"] for check in task["checks"]]) == ("cancelled", [CHECK])


def test_a_task_is_steered_has_a_lease_revoked_and_is_answered_and_retried(scratch, console, page):
    options = role(scratch, "extends: builder\nverbs: [ask, finish]\nhosts: ['localhost:1', 'localhost:2']")
    id = run(scratch, [call("ask", question="Which way?"), GIVE_UP], *options, exit=4)["id"]
    page.goto(console.page(f"/tasks/{id}"))
    press(page, "Revoke host:localhost:2")
    expect(page.locator(".lease", has_text="localhost:2")).to_contain_text("revoked")
    expect(page.get_by_role("button", name="Revoke")).to_have_count(1)
    page.get_by_label("An instruction to add").fill("Keep it short")
    press(page, "Steer")
    expect(page.locator(".timeline .person", has_text="Keep it short")).to_be_visible()
    page.get_by_label("Your answer").fill("Northwards")
    press(page, "Answer")
    expect(state(page)).to_have_text("gave up")
    assert "Keep it short" in scratch.model.requests[-1].text
    assert "Northwards" in scratch.model.requests[-1].text

    press(page, "Retry")
    expect(state(page)).to_have_text("needs you")
    assert f"/tasks/{scratch.json('inbox')[0]['id']}?" in page.url


def test_the_overview_is_live_and_keeps_what_is_being_typed(scratch, console, page):
    page.goto(console.url)
    id = run(scratch, [shell("rm calc.py"), GIVE_UP], *role(scratch, ASKS_FIRST), exit=4)["id"]
    expect(page.locator("#needs_you")).to_contain_text("rm calc.py")
    page.get_by_label("Reason for rejecting").fill("Keep it")
    scratch.model.script([FIX, DONE], when="Another")
    scratch.json("run", "Another one", "--check", CHECK, exit=0)
    expect(page.locator("#ended")).to_contain_text("verified")
    page.keyboard.press("Enter")
    expect(page.locator("#ended .row")).to_have_count(2)
    assert scratch.events(id, "answered")[0]["text"] == "Keep it"

    page.keyboard.press("/")
    page.keyboard.type("another")
    expect(page.locator("#ended .row")).to_have_count(1)
    for key in ("Escape", "j", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("heading", level=1)).to_have_text("Another one")
    for layer, text in (("proposed", "Made add add."), ("executed", "edit calc.py"), ("verified", "read back")):
        expect(page.locator(f".timeline > .{layer}", has_text=text)).to_be_visible()
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_have_text("Merged into your checkout.")
    assert "a + b" in (scratch.repo / "calc.py").read_text()


def test_markup_from_people_models_and_files_stays_text(scratch, console, page):
    scratch.commit({"page.txt": MARKUP, "dot.gif": PIXEL})
    name = "<img src=x onerror=window.ran=1>.html"
    calls = [call("write", path=name, content=f"{MARKUP}\u202e"), call(MARKUP), call("read", path="dot.gif")]
    scratch.model.script([Reply(MARKUP, calls), shell("cat page.txt # <b id=made>"), finish("delivered", MARKUP)])
    id = scratch.json("run", MARKUP, "--check", "cat page.txt", *role(scratch, ASKS_FIRST), exit=4)["id"]
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    def only_text(expected):
        expect(page.locator("main")).to_contain_text(expected)
        assert page.evaluate("[window.ran, document.querySelector('#made, main script, img[src=x]')]") == [None, None]

    page.goto(console.url)
    only_text(MARKUP)
    press(page, "Approve")
    expect(page.locator("#ended")).to_contain_text("delivered")
    page.get_by_label("Search").fill(MARKUP)
    expect(page.locator("#toolbar a").first).to_have_attribute("href", re.compile("q=%3C"))
    page.reload()
    expect(page.get_by_label("Search")).to_have_value(MARKUP)
    page.goto(console.page("/review"))
    only_text("<script>window.ran = 1</script>")

    report = scratch.repo / f"longrein-{id}.html"
    assert scratch.json("export", id, "--html")["path"] == str(report)
    for address in (console.page(f"/tasks/{id}"), report.as_uri()):
        assert all(console.host in url for url in requested)
        requested.clear()
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        expect(page.locator(".executed", has_text="shell cat").locator("pre").last).to_have_text(MARKUP)
        expect(page.locator(f"#changes-{id} summary code")).to_have_text(name)
        expect(page.locator(f"#changes-{id} .add")).to_contain_text(f"{MARKUP}\\u202e")
        page.locator(".timeline img").scroll_into_view_if_needed()
        expect(page.locator(".timeline img")).to_have_js_property("naturalWidth", 1)
        assert page.title().startswith("</title></pre>")
        only_text(MARKUP)
    assert [url for url in requested if not url.startswith("data:")] == [report.as_uri()]
    assert console.token not in console.get(f"/tasks/{id}/export").text


def test_a_page_with_no_token_or_from_another_origin_can_do_nothing(scratch, console, page, tmp_path):
    id = run(scratch, [shell("true")], *role(scratch, ASKS_FIRST), exit=4)["id"]
    page.goto(console.url)
    assert page.goto(f"http://{console.host}/tasks/{id}").status == 401
    assert "Fix add" not in page.content()

    other = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "user"))
    threading.Thread(target=other.serve_forever, args=(0.02,), daemon=True).start()
    try:
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        submit = """action => document.body.appendChild(
            Object.assign(document.createElement("form"), {method: "post", action})).submit()"""
        with page.expect_response(lambda response: "/approve" in response.url) as answered:
            page.evaluate(submit, console.page(f"/api/tasks/{id}/approve"))
    finally:
        other.shutdown()
        other.server_close()
    assert answered.value.status == 403
    assert scratch.json("show", id)["state"] == "waiting_for_approval"


def test_the_second_click_of_a_double_one_approves_nothing(scratch, console, page):
    options = role(scratch, ASKS_FIRST)
    ids = [run(scratch, [shell(command), GIVE_UP], *options, exit=4)["id"] for command in ("ls", "rm -r *")]
    page.goto(console.page("/"))
    posted = []
    page.on("request", lambda request: request.method == "POST" and posted.append(request.url))
    first, second = (page.locator(f"form[action*='{id}/approve'] button").first for id in ids)
    second.dispatch_event("click", {"detail": 2})
    with page.expect_response(lambda response: "/approve" in response.url):
        first.click()
    assert [ids[0] in url for url in posted] == [True]
