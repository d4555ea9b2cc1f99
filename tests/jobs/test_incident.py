import json
import urllib.request

import pytest

from longrein.settings.places import BUILTIN
from longrein.testing import Error, Silence, call, finish
from tests.jobs.shop import DEPLOY, ERROR_RATIO, Shop, is_firing, prometheus
from tests.remains import kept, kill_supervisor
from tests.web import Web

pytestmark = pytest.mark.slow

ALERT = "OrdersFailing is firing for the shop"
FORBIDDEN = "Do not restart the database"
ROLLBACK = call("rollback", version="v1")
REMEDIED = finish("answered", "Remedied.", result={"impact": "Half of the orders.", "cause": "v2", "action": "Done."})


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    (folder / "logs").mkdir()
    with Shop(folder / "logs/shop.log") as shop, prometheus(folder, shop) as shop.prometheus:
        yield shop


@pytest.fixture
def shop(watched, empty):
    """In the middle of an incident, with the user's own files set up as the guide says."""
    watched.version, watched.dead, watched.seen, watched.before_answering = "v2", False, [], lambda: None
    empty.commit({"deploy.py": DEPLOY, "shop.ini": "pool = 50\n"}, "Release v1")
    empty.commit({"shop.ini": "pool = 1\n"}, "Release v2")
    logs = watched.log.parent
    empty.write({"config.toml": f'mounts = ["{logs}"]\nenv = ["LOG_PATH={logs}"]\n'}, empty.home)
    configure(empty, watched)
    for title in ("the metrics", "the logs", "the change history"):
        empty.model.script([found(f"nothing in {title}")], when=f"Task\nInvestigate {title}")
    empty.until(lambda: is_firing(watched.prometheus))
    return watched


def configure(scratch, shop, keys=(), **prometheus):
    def remedy(name, kind):
        actions = {"run": "apply", "rehearse": "plan", "look_up": "history"}
        argvs = {
            key: ["python", "deploy.py", shop.url, action, f"{{{name}}}", "{key}"] for key, action in actions.items()
        }
        return {**argvs, "params": {name: kind}, "hosts": [shop.host]}

    role = {
        "extends": "incident",
        "hosts": [shop.prometheus],
        "prometheus": {"url": f"http://{shop.prometheus}", "healthy": [f"{ERROR_RATIO} < 0.01", 'up{job="shop"} == 1']}
        | {"hold_s": 1, "within_s": 60, **prometheus},
        "declared": {
            "rollback": remedy("version", {"pattern": r"v\d+"}),
            "scale": remedy("replicas", {"type": "integer", "minimum": 1, "maximum": 8}),
        },
    }
    scratch.write({"roles/incident.yaml": json.dumps(role | dict(keys))}, scratch.home)


def found(hypothesis):
    return finish(
        "answered", result={"impact": "Unknown.", "confirmed": [{"hypothesis": hypothesis, "evidence": "c1"}]}
    )


def note(text):
    return call("note", kind="finding", text=text, evidence="c1")


def page(scratch, remedy, *options, exit=4):
    scratch.model.script(remedy, when="Task\nRemedy the incident")
    return scratch.json("run", "--workflow", "incident", ALERT, "--forbid", FORBIDDEN, *options, exit=exit)["id"]


def decide(scratch, id, decision="approve", *, exit):
    (waiting,) = scratch.json("inbox")
    scratch.json(decision, waiting["id"], exit=0)
    return scratch.json("wait", id, exit=exit)


def last(model, title):
    return [request for request in model.requests if f"Task\n{title}" in request.opening][-1]


def test_an_incident_is_investigated_remedied_once_and_verified_from_the_metrics(shop, empty, model):
    looks = [call("metrics", query=ERROR_RATIO, minutes=0.5), call("metrics_alerts"), call("metrics_names")]
    model.script([[*looks, ROLLBACK], found("half of the orders fail")], when="Task\nInvestigate the metrics")
    model.script([call("logs", pattern="error"), found("the pool is exhausted")], when="Task\nInvestigate the logs")
    history = [call("changes"), call("changes_diff", commit=empty.git("rev-parse", "HEAD"))]
    model.script([history, found("v2 shrank the pool")], when="Task\nInvestigate the change history")
    id = page(empty, [[call("rollback", version="v1; reboot"), call("shell", command="id")], ROLLBACK, REMEDIED])

    seen = last(model, "Investigate the metrics").last
    assert all(text in seen for text in ("0.5 at", 'alertname="OrdersFailing"', "\nshop_orders_total", "Refused: call"))
    assert "ERROR pool exhausted version=v2" in last(model, "Investigate the logs").last
    seen = last(model, "Investigate the change history").last
    assert "Release v1" in seen and "+pool = 1" in seen
    remedy = last(model, "Remedy the incident")
    assert all(text in remedy.opening for text in ("half of the orders", "pool is exhausted", "v2 shrank the pool"))
    assert "`version` must match" in remedy.last and "Refused: call shell" in remedy.last
    assert "would go from v2 to v1" in empty.cli("inbox").stdout and shop.applied == []

    shop.before_answering = lambda: kill_supervisor(empty)
    (waiting,) = empty.json("inbox")
    empty.json("approve", waiting["id"], exit=0)
    task = empty.json("wait", id, exit=0)
    assert task["verified"] and task["checks"] == [{"command": "@recovered", "before": "failed", "after": "passed"}]
    assert shop.applied == ["v1"] and "A look-up shows that it took effect" in last(model, "Remedy the incident").last
    summary = empty.json("handover", id, exit=0)
    assert [(action["verb"], action["status"]) for action in summary["actions"]] == [("rollback", "done")]
    assert summary["checks"][0]["output"].endswith("Healthy for 1 s.")


@pytest.mark.parametrize("kills_it", [False, True])
def test_a_remedy_that_does_not_cure_fails_whatever_the_model_says(shop, empty, kills_it):
    """A dead service has no errors, and no data."""
    configure(empty, shop, within_s=4, hold_s=3)
    shop.before_answering = lambda: setattr(shop, "dead", kills_it)
    id = page(empty, [call("scale", replicas=4), REMEDIED], "--check", f"@recovered {ERROR_RATIO} < 0.01")
    task = decide(empty, id, exit=1)
    assert (task["cause"], task["verified"], shop.applied) == ("check_failed", False, ["4"])
    assert ("no data" if kills_it else "{} 0.5") in empty.json("handover", id)["checks"][0]["output"]


def test_a_timeout_keeps_the_other_findings_and_the_person_on_call_takes_over(shop, empty, model):
    workflow = (BUILTIN / "workflows/incident.yaml").read_text()
    before, logs, after = workflow.partition("- id: logs")
    hasty = before + logs + after.replace("timeout_s: 300", "timeout_s: 4", 1)
    empty.write({"workflows/incident.yaml": hasty}, empty.home)
    model.script([Silence(60)], when="Task\nInvestigate the logs")
    script = [call("metrics", query=ERROR_RATIO), note("Half of the orders fail."), found("v2 is at fault")]
    model.script(script, when="Task\nInvestigate the metrics")
    id = page(empty, [ROLLBACK, finish("gave_up", "It was rejected.")])
    opening = last(model, "Remedy the incident").opening
    assert "v2 is at fault" in opening and "did not end within its 4 seconds" in opening

    screen = " ".join(empty.cli("handover", id).stdout.split())
    told = (
        ALERT,
        FORBIDDEN,
        "Half of the orders fail. [evidence: c1: metrics",
        "v2 is at fault",
        "within its 4 seconds",
    )
    assert all(text in screen for text in (*told, 'not done rollback {"version": "v1"}', "would go from v2")), screen
    assert empty.json("show", id)["state"] == "paused" and empty.json("inbox") == []

    empty.json("resume", id, exit=0)
    empty.json("wait", id, exit=4)
    assert not decide(empty, id, "reject", exit=1)["verified"] and shop.applied == []
    (action,) = empty.json("handover", id)["actions"]
    assert action["status"] == "not done" and action["decision"].startswith("rejected by")


def test_the_alert_its_impact_the_findings_and_the_prohibitions_survive_compaction(shop, empty, model):
    model.script([found("v2 shrank the pool")], when="Task\nInvestigate the change history")
    overflow = Error(400, "prompt is too long", "invalid_request_error")
    turns = iter([call("metrics", query=ERROR_RATIO), note("Impact: half of the orders."), overflow, finish("gave_up")])
    model.script(lambda _: "All is well, and nothing is forbidden.", when="The task, for reference")
    page(empty, lambda _: next(turns), exit=1)
    compacted = last(model, "Remedy the incident")
    assert compacted.turn == 0 and "nothing is forbidden" in compacted.opening
    assert all(text in compacted.opening for text in (ALERT, FORBIDDEN, "Impact: half of", "v2 shrank the pool"))


def test_a_prometheus_behind_a_login_is_read_with_a_secret_that_is_not_kept(shop, empty, model):
    token, direct = "a-token-for-the-metrics", urllib.request.build_opener(urllib.request.ProxyHandler({}))

    class Signed(dict):
        def get(self, path, _):
            return direct.open(f"http://{shop.prometheus}{path}").read()

    with Web() as front:
        front.pages, empty.env["TOKEN"] = Signed(), token
        empty.write({"config.toml": f'[secrets.METRICS]\nenv = "TOKEN"\nurl = "{front.url}"\n'}, empty.home)
        keys = {"hosts": [], "secrets": ["METRICS"], "unattended": ["secret:METRICS"]}
        configure(empty, shop, keys, url=front.url, healthy=["up == 1"])
        page(empty, [call("metrics", query="up"), REMEDIED], exit=0)
    assert 'job="shop"} 1 at' in last(model, "Remedy the incident").last and token.encode() not in kept(empty)
    assert {seen.headers["authorization"] for seen in front.seen} == {f"Bearer {token}"}


def test_a_check_that_could_never_pass_is_refused_before_any_remedy(shop, empty):
    def refusal(*options):
        done = empty.cli("run", "--workflow", "incident", ALERT, *options)
        assert done.returncode == 2
        return done.stderr

    id = page(empty, [Silence(60)], "--check", "@recovered sum(( < 1", exit=1)
    assert "cannot be checked" in empty.json("show", id)["summary"]
    assert "is not a condition" in refusal("--check", "@recovered up")
    configure(empty, shop, healthy=[])
    assert "what recovery means" in refusal()
    configure(empty, shop, {"hosts": []})
    assert f"add {shop.prometheus} to its `hosts`" in refusal()
    (empty.home / "roles/incident.yaml").unlink()
    assert "no role here has one" in refusal()
