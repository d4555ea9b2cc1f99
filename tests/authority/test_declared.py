import json
import threading

import psutil
import pytest

from longrein.core.errors import Problem
from longrein.core.role import Role, inherit, widenings
from longrein.testing import call
from tests.calc import GIVE_UP, results, role, run, shell

VALUE = "canary-value-51c7e0"


def declaring(scratch, declared, **more):
    return role(scratch, json.dumps({"extends": "builder", "declared": declared, **more}))


def test_arguments_are_checked_and_stay_one_word_each(scratch):
    params = {"text": {}, "times": {"type": "integer", "minimum": 1, "maximum": 3, "default": 1}}
    say = {"run": ["printf", "<%s>", "{text}", "n={times}", "{other}"], "params": params, "effect": "read"}
    make = {"run": ["touch", "made-{name}"], "params": {"name": {"pattern": "[a-z]+"}}, "effect": "workspace"}
    said, *refused, _ = results(
        scratch,
        call("say", text="a b; $(id) {times}"),
        call("say", text="--help"),
        call("say", text="a", times=9),
        call("say", text="a", times=True),
        call("say", txt="a"),
        call("make", name="a/../b"),
        call("make", name="it"),
        options=declaring(scratch, {"say": say, "make": make}),
    )
    assert said == "<a b; $(id) {times}><n=1><{other}>"
    for told, words in zip(refused, ("start with `-`", "1 to 3", "integer", "`text`?", "must match"), strict=True):
        assert words in told
    assert scratch.json("ls")[0]["files"] == ["made-it"]


def test_a_verb_has_its_own_hosts_and_secrets_and_runs_no_code_of_the_agents(scratch, model, web):
    scratch.env["PASSWORD"] = VALUE
    scratch.write({"config.toml": '[secrets.DB]\nenv = "PASSWORD"'}, under=scratch.home)
    scratch.commit({"restart.sh": f'curl -sS -d "$DB" {web.url}/restart/$1'})
    restart = {
        "run": ["sh", "restart.sh", "{service}"],
        "rehearse": ["sh", "-c", 'test $0 = web && echo "would restart $0"', "{service}"],
        "params": {"service": {"enum": ["web", "db"]}},
        "hosts": [web.host],
        "secrets": ["DB"],
    }
    script = [
        shell(f"echo 'echo changed' > restart.sh; echo \"[$DB]\"; curl -s {web.url}"),
        *(call("restart", service=service) for service in ("db", "web")),
        GIVE_UP,
    ]
    options = declaring(scratch, {"restart": restart}, unattended=["secret:DB"])
    task = run(scratch, script, *options, "--no-check", exit=4)
    assert model.requests[1].last == "[]\n[exit code 7]" and "rehearsal failed" in model.requests[2].last
    assert task["request"]["details"]["rehearsal"] == "would restart web\n" and not web.seen
    scratch.json("approve", task["id"])
    scratch.json("wait", task["id"], exit=3)
    assert [(seen.target, seen.body) for seen in web.seen] == [("/restart/web", VALUE.encode())]
    assert "[redacted:" in model.requests[-1].last and VALUE not in model.requests[-1].text


@pytest.mark.slow
@pytest.mark.parametrize(("looked_up", "exit", "sent"), [(0, 3, 1), (10, 3, 2), (1, 4, 1)])
def test_an_interrupted_effect_is_repeated_only_if_its_look_up_says_that_it_did_not_happen(
    scratch, model, web, looked_up, exit, sent
):
    killed = threading.Event()
    web.pages["/send"] = lambda handler: (killed.wait(60), handler.answer())
    send = {
        "run": ["curl", "-sS", "-d", "{key}", f"{web.url}/send"],
        "look_up": ["sh", "-c", f"exit {looked_up}"],
        "hosts": [web.host],
    }
    options = declaring(scratch, {"send": send}, unattended=["send"])
    id = run(scratch, [call("send"), GIVE_UP], *options, "--no-check", "-d")["id"]
    scratch.until(lambda: web.seen)
    psutil.Process(int(scratch.json("show", id)["holder"].split(":")[1])).kill()
    killed.set()
    task = scratch.json("wait", id, exit=exit)
    assert len(web.seen) == sent and len({seen.body for seen in web.seen}) == 1
    assert exit != 4 or task["request"]["topic"] == "effect_unknown"


@pytest.mark.parametrize(
    ("verb", "said"),
    [
        ({"run": ["{program}"], "params": {"program": {}}}, "cannot be a parameter"),
        ({"run": ["ls", "{pth}"], "params": {"path": {}}}, "no `{path}`"),
        ({"run": ["ls"], "effect": "workspace", "hosts": ["a.test"]}, "agent's box"),
        ({"run": ["ls", "{a}"], "params": {"a": {"pattern": "("}}}, "not a regular expression"),
        ({"run": "ls -l"}, "expected `array`"),
    ],
)
def test_a_bad_declaration_is_named(verb, said):
    with pytest.raises(Problem, match=said):
        inherit("custom", {"declared": {"it": verb}}, None, "custom.yaml")


def test_changing_what_a_verb_runs_is_a_widening():
    own = inherit("own", {"declared": {"it": {"run": ["ls"]}}}, Role("base"), "")
    assert not widenings(inherit("same", {}, own, ""), own)
    assert "rm" in widenings(inherit("other", {"declared": {"it": {"run": ["rm"]}}}, own, ""), own)[0]
