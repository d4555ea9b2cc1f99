import base64
import json
import threading
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from longrein.core.redaction import MARKER, Redactor, Scrubber
from longrein.core.secrets import Secret
from longrein.settings.places import Places
from longrein.store import Store
from longrein.testing import call
from tests.calc import DONE, FIX, GIVE_UP, results, role, run, shell
from tests.remains import kept

VALUE = "canary/value+7f3a9c1e5b"
TOKEN = "ghp_" + "a1B2" * 9
UNATTENDED = "extends: builder\nsecrets: [API]\nunattended: ['secret:API']"


def configure(scratch, web, source='env = "API_TOKEN"', more=""):
    scratch.env["API_TOKEN"] = VALUE
    scratch.write({"config.toml": f'[secrets.API]\n{source}\nurl = "{web.url}/v1"\n{more}'}, under=scratch.home)


def all_that_is_kept(scratch):
    """Every file of the state, and whatever is compressed in the store and among the git objects."""
    store = Store.open(Places.find(scratch.home))
    for task in scratch.json("ls"):
        yield scratch.cli("log", task["id"], "--full", "--json").stdout.encode()
        yield from (link.body for link in store.links(task["id"]))
    store.db.close()
    for path in scratch.home.rglob("*"):
        if path.is_file():
            yield (data := path.read_bytes())
            if "objects" in path.parts and len(path.name) == 38:
                yield zlib.decompress(data)


def test_a_secret_that_was_used_and_echoed_is_nowhere_in_the_state_the_requests_or_the_box(scratch, model, web):
    def echo(handler):
        sent = handler.headers["authorization"]
        handler.answer(json.dumps([sent, base64.b64encode(sent.encode()).decode()]).encode(), x_echo=sent)

    configure(scratch, web)
    web.pages["/v1/echo"] = echo
    # The value is put together in the box, so that the model's own call does not hold it.
    hunt = f"grep -rlsF '{VALUE[:8]}''{VALUE[8:]}' . /tmp ~ /proc/[0-9]*/environ /proc/[0-9]*/cmdline; echo none"
    script = [
        shell('curl -sSi -H "Authorization: Bearer $API" $API_URL/echo | tee answer /tmp/answer; env'),
        shell(hunt),
        DONE,
    ]
    task = run(scratch, script, *role(scratch, "extends: builder\nsecrets: [API]"), "--no-check", exit=4)
    assert (task["request"]["topic"], model.requests) == ("privileged", [])
    assert f"{web.url}/v1" in scratch.cli("inbox").stdout
    scratch.json("approve", task["id"])
    scratch.json("wait", task["id"], exit=0)
    assert web.seen[0].headers["authorization"] == f"Bearer {VALUE}"
    assert "x-echo: Bearer placeholder-for-API" in model.requests[1].last and model.requests[2].last == "none"
    assert scratch.events(task["id"], "box_opened")[0]["profile"] == "privileged"
    encoded = base64.b64encode(f"Bearer {VALUE}".encode())
    for data in (*all_that_is_kept(scratch), *(json.dumps(request.body).encode() for request in model.requests)):
        assert VALUE.encode() not in data and encoded not in data


def test_a_privileged_task_that_is_rejected_never_starts(scratch, model, web):
    configure(scratch, web)
    task = run(scratch, [GIVE_UP], *role(scratch, "extends: builder\nsecrets: [API]"), exit=4)
    scratch.json("reject", task["id"])
    assert (scratch.json("wait", task["id"], exit=3)["outcome"], model.requests) == ("denied", [])


def test_the_gateway_signs_only_listed_requests_follows_no_redirect_and_streams(scratch, web, other, tmp_path):
    heard = threading.Event()

    def slowly(handler):
        handler.answer(b"first\n", content_length=13)
        handler.wfile.write(b"second\n" if heard.wait(20) else b"late  \n")

    scratch.write({"token": f"\ufeff{VALUE}\r\n"}, under=tmp_path)
    rules = 'allow = ["GET /**", "POST /issues/*"]\nheader = "X-Key: {}"'
    configure(scratch, web, f'file = "{tmp_path}/token"', rules)
    web.pages |= {
        "/v1/away": lambda handler: handler.answer(status=302, location=other.url),
        "/v1/zip": lambda handler: handler.answer(zlib.compress(VALUE.encode()), content_encoding="deflate"),
        "/v1/slow": slowly,
        "/v1/heard": lambda handler: (heard.set(), handler.answer()),
    }
    posted, deleted, climbed, away, zipped, streamed = results(
        scratch,
        shell("curl -sS -d hello $API_URL/issues/1"),
        shell("curl -sS -X DELETE $API_URL/issues/1"),
        shell("curl -sS --path-as-is $API_URL/../admin"),
        shell("curl -sSi $API_URL/away"),
        shell("curl -sS --compressed $API_URL/zip"),
        shell("curl -sSN $API_URL/slow | (read line; curl -sS $API_URL/heard; cat)"),
        options=role(scratch, UNATTENDED),
    )
    assert posted.endswith("hello") and web.seen[0].headers["x-key"] == VALUE
    assert "is only for" in deleted and "is only for" in climbed and len(web.seen) == 5
    assert "302" in away and not other.seen and "compressed" in zipped and streamed == "second"


def test_a_secret_can_be_asked_for_and_revoked(scratch, model, web):
    configure(scratch, web, f'command = ["printf", "%s%s", "{VALUE[:8]}", "{VALUE[8:]}"]')
    use = shell("curl -sS $API_URL/a")
    script = [call("ask", question="To look.", grant="secret:API"), use, call("ask", question="Again?"), use, GIVE_UP]
    id = run(scratch, script, "--no-check", exit=4)["id"]
    for step in (["approve"], ["wait"], ["revoke", "secret:API"], ["answer", "Yes"], ["wait"]):
        scratch.json(step[0], id, *step[1:])
    assert "$API_URL" in model.requests[1].last and "exit code" in model.requests[-1].last
    assert [seen.headers["authorization"] for seen in web.seen] == [f"Bearer {VALUE}"]


def test_a_missing_secret_waits_for_a_person_who_has_it(scratch, web):
    configure(scratch, web)
    del scratch.env["API_TOKEN"]
    task = run(scratch, [GIVE_UP], *role(scratch, UNATTENDED), "--no-check", exit=4)
    assert "set API_TOKEN" in task["waiting_on"]
    scratch.env["API_TOKEN"] = VALUE
    scratch.json("approve", task["id"])
    assert scratch.json("wait", task["id"], exit=3)["outcome"] == "gave_up"


def test_redacted_files_can_be_edited_and_rewritten_without_losing_what_was_withheld(scratch, model):
    text = f"key = {model.key}\ntoken = {TOKEN}\nowner = é ann@example.test\nretries = 1\n"
    scratch.commit({"settings": text})

    def shown(request):
        return "".join(line.partition("\t")[2] + "\n" for line in request.messages[2].text.splitlines())

    script = [
        call("read", path="settings"),
        lambda request: call("write", path="settings", content=shown(request).replace("retries = 1", "retries = 2")),
        lambda request: call("edit", path="settings", old=(old := shown(request).split("\n")[1]), new=f"{old} # old"),
        lambda request: call("write", path="copy", content=shown(request)),
        lambda request: shell(f"echo '{shown(request)}' > settings"),
        DONE,
    ]
    private = role(scratch, "extends: builder\nredact: ['\\w+@example\\.test']")
    task = run(scratch, script, *private, "--check", "cat settings", exit=0)
    expected = text.replace("retries = 1", "retries = 2").replace(TOKEN, f"{TOKEN} # old")
    assert (task["files"], scratch.git("show", f"{task['branch']}:settings")) == (["settings"], expected.strip())
    assert len(MARKER.findall(model.requests[1].last)) == 3 and "withheld" in model.requests[-1].last
    seen = model.requests[-1].text + scratch.cli("log", task["id"], "--full", "--json").stdout
    assert not [value for value in (model.key, TOKEN, "ann@") if value in seen]


def test_a_change_that_adds_a_known_secret_is_not_delivered(scratch, model):
    scratch.commit({"old": model.key})
    task = run(scratch, [FIX, shell("cp old new"), DONE, shell("rm new"), DONE], exit=0)
    assert "adds a secret to new" in model.requests[3].last and task["files"] == ["calc.py"]


@pytest.mark.parametrize(
    ("target", "allowed"),
    [
        *((path, True) for path in ("/v1/a/x", "/v1/a/x?next=../y", "/v1/b/c/d", "/v1/b/scope%2Fname")),
        *((path, False) for path in ("/v1/a/x/y", "/v1/a/x%2Fy", "/v10/a/x", "/a/x", "http://a.test/v1/a/x")),
        *((f"/v1/b/{path}", False) for path in ("../c", "%2e%2E/c", "%252e%252e/c", "..;/c", "..\\c", "/c", "x%0a")),
    ],
)
def test_a_rule_holds_however_a_path_is_spelt(target, allowed):
    assert Secret(env="A", url="https://a.test/v1", allow=("GET /a/*", "* /b/**")).allows("GET", target) == allowed


@given(st.lists(st.sampled_from([VALUE, VALUE[:9], VALUE[9:], "c", " "]), max_size=8), st.integers(1, 30))
def test_a_value_is_taken_out_of_a_stream_however_that_is_cut(parts, size):
    text, scrubber = "".join(parts).encode(), Scrubber(VALUE, "*")
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    assert b"".join(map(scrubber.feed, [*pieces, b""])) == text.replace(VALUE.encode(), b"*")


def test_common_token_shapes_are_redacted_and_ordinary_text_is_not():
    redact = Redactor(["short"], (), bytes)
    key = f"-----BEGIN RSA PRIVATE {'KEY'}-----\n{'QUJD' * 20}\n-----END RSA PRIVATE KEY-----"
    for token in (TOKEN, "sk-ant-" + "aB3_" * 10, "AKIA" + "A1" * 8, "xoxb-" + "12-a" * 8, key):
        assert MARKER.fullmatch(redact.text(f'"{token}"')[1:-1]), token
    ordinary = "short task-A1-" + "long-name-" * 5 + " sk-learn-is-a-library-with-a-rather-long-name " + "0f" * 20
    assert redact.text(ordinary) == ordinary


def test_a_secret_is_found_before_a_page_or_a_line_is_cut(scratch):
    token = "ghp_" + "a1B2" * 9
    key = "-----BEGIN PRIVATE KEY-----\n" + ("QUJD" * 16 + "\n") * 4 + "-----END PRIVATE KEY-----\n"
    scratch.commit({"long.txt": f"{'x' * 1969} {token}\n{'x' * 279} {token}\n", "fixture.txt": key + "after"})
    looks = call("read", path="long.txt"), call("search", pattern="xxx"), call("read", path="fixture.txt", limit=3)
    for told in results(scratch, *looks):
        assert "[redacted:" in told and "a1B2" not in told and "QUJD" not in told
    assert results(scratch, call("read", path="fixture.txt", offset=7)) == ["7\tafter"]


def test_the_models_key_is_not_recorded_when_a_reply_quotes_it(scratch, model):
    run(scratch, [f"The key is {model.key}.", GIVE_UP], exit=3)
    assert model.key.encode() not in kept(scratch) and b"The key is [key]." in kept(scratch)
