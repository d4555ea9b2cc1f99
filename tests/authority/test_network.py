import asyncio
import hashlib
import random
import socket
import ssl
import subprocess
import threading
from contextlib import suppress

import pytest

from longrein.core.errors import Problem
from longrein.core.hosts import Host, is_public
from longrein.environment.network.dialling import Refusal, dial
from longrein.testing import call
from tests.calc import DONE, FIX, GIVE_UP, results, role, run, shell
from tests.web import Web

# Loopback is reached directly unless a program is told otherwise.
CURL = "curl -sS --noproxy ''"


def last_task(scratch):
    return scratch.json("ls")[0]


def test_only_listed_ports_are_reached_and_each_connection_and_refusal_is_recorded(scratch, web, other):
    web.pages["/"] = b"hello"
    direct, proxied, tunnelled, refused, refused_tunnel, around = results(
        scratch,
        *(shell(f"{curl} {web.url}") for curl in ("curl -sS", CURL, f"{CURL} -p")),
        *(shell(f"{curl} {other.url}") for curl in (CURL, f"{CURL} -p", "curl -sS")),
        options=("--allow-host", web.host),
    )
    assert (direct, proxied, tunnelled) == ("hello",) * 3 and not other.seen
    for told in (refused, refused_tunnel):
        assert f'`ask` with grant "host:{other.host}"' in told
    assert "exit code 7" in around
    task = last_task(scratch)
    assert [event["to"] for event in scratch.events(task["id"], "connected")] == [web.host] * 3
    assert [refusal["what"] for refusal in task["refusals"]] == [f"connect to {other.host}"] * 2
    assert scratch.events(task["id"], "box_opened")[0]["profile"] == "listed hosts"


def test_large_and_many_transfers_arrive_whole_and_a_stalled_one_holds_up_no_other(scratch, web):
    data = web.pages["/big"] = random.Random(0).randbytes(12 * 2**20)
    web.pages["/"] = b"x"
    down, up, many = results(
        scratch,
        shell(f"({CURL} {web.url}/big | sleep 600) & {CURL} -p {web.url}/big | tee /tmp/big | sha256sum"),
        shell(f"{CURL} --data-binary @/tmp/big -o /dev/null {web.url}/up"),
        shell(f"{CURL} -Z --parallel-immediate --parallel-max 300 --no-progress-meter" + f" {web.url}" * 300),
        options=("--allow-host", web.host),
    )
    assert down.split()[0] == hashlib.sha256(data).hexdigest() and up == "(no output)"
    assert next(seen.body for seen in web.seen if seen.target == "/up") == data
    assert many == "x" * 300


def test_idle_connections_hold_up_no_other_and_one_past_the_limit_is_refused_at_once(scratch, web):
    web.pages["/"] = b"x"
    hold = "exec {idle}<>/dev/tcp/127.0.0.1/${http_proxy##*:}"
    last, refused, afterwards = results(
        scratch,
        *(shell(f"for _ in $(seq {idle}); do {hold}; done; {CURL} -m 30 {web.url}") for idle in (511, 512, 0)),
        options=("--allow-host", web.host),
    )
    assert last == afterwards == "x" and len(web.seen) == 2
    assert "because the box has 512 open, which is the limit" in refused


def test_a_companys_proxy_carries_plain_and_encrypted_requests_with_its_login(scratch, web, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "trust/certificate"
    certificate.parent.mkdir()
    making = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api.test -addext"
    argv = [*making.split(), "subjectAltName=DNS:api.test", "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Web(tls) as secure:

        def tunnel(handler):
            with socket.create_connection(secure.server_address) as onward:
                handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                threading.Thread(target=pump, args=(handler.connection, onward), daemon=True).start()
                pump(onward, handler.connection)

        def pump(source, sink):
            with suppress(OSError):
                while data := source.recv(65536):
                    sink.sendall(data)

        web.pages |= {"api.test:443": tunnel, "http://api.test/a": b"plain"}
        secure.pages["/b"] = b"encrypted"
        scratch.env |= dict.fromkeys(("http_proxy", "https_proxy"), f"http://me:pass%40word@{web.host}")
        scratch.env["SSL_CERT_FILE"] = str(certificate)
        scratch.write({"config.toml": f'mounts = ["{certificate.parent}"]'}, under=scratch.home)
        plain, encrypted, fetched, unlisted, variables = results(
            scratch,
            shell("curl -sS http://api.test/a"),
            shell(f"curl -sS --cacert {certificate} https://api.test/b"),
            call("fetch", url="https://api.test/b"),
            shell("curl -sS https://other.test"),
            shell("env"),
            options=role(scratch, "extends: builder\nverbs: [shell, fetch, finish]\nhosts: [api.test]"),
        )
    assert (plain, encrypted, fetched) == ("plain", "encrypted", "encrypted\n[HTTP 200]")
    assert "not on the task's list" in unlisted and "ask" not in unlisted.replace("task", "")
    assert web.targets == ["GET http://api.test/a", "CONNECT api.test:443", "CONNECT api.test:443"]
    assert {seen.headers["proxy-authorization"] for seen in web.seen} == {"Basic bWU6cGFzc0B3b3Jk"}
    assert "word" not in variables


def test_fetch_obeys_the_list_on_each_redirect_and_asks_before_it_sends(scratch, model, web, other):
    web.pages |= {
        "/here": lambda handler: handler.answer(status=302, location="/caf%C3%A9"),
        "/caf%C3%A9": b"found",
        "/away": lambda handler: handler.answer(status=302, location=other.url),
    }
    fetches = [call("fetch", url=url) for url in (f"{web.url}/here", f"{web.url}/away", "file:///etc/passwd")]
    script = [*fetches, call("fetch", url=f"{web.url}/new", method="POST", body='{"a": 1}'), GIVE_UP]
    task = run(scratch, script, *role(scratch, f"verbs: [fetch, finish]\nhosts: ['{web.host}']"), "--no-check", exit=4)
    found, away, file = (request.last for request in model.requests[1:4])
    assert found == "found\n[HTTP 200]" and away.startswith("Refused") and "must start with http" in file
    assert not other.seen and "POST /new" not in web.targets
    scratch.json("approve", task["id"])
    scratch.json("wait", task["id"], exit=3)
    assert (web.targets[-1], web.seen[-1].body) == ("POST /new", b'{"a": 1}')


def test_variables_mounts_and_ports_are_on_the_list_and_reach_the_agent_and_the_checks(scratch, model, web, tmp_path):
    scratch.write({"data/rows": "rows"}, under=tmp_path)
    scratch.write({"config.toml": f'mounts = ["{tmp_path}/data"]\nenv = ["ZONE=north", "UNSET"]'}, under=scratch.home)
    scratch.env["DB"], web.pages["/"] = f"localhost:{web.port}", b"db"
    probe = f'test "$ZONE $(cat {tmp_path}/data/rows) $(curl -sS $DB)" = "north rows db" && ! touch {tmp_path}/data/x'
    options = ("--env", "DB", "--port", str(web.port), "--check", probe)
    listed = scratch.json("run", "Look", "--dry-run", *options)
    assert (listed["variables"], listed["forwarded ports"]) == (["ZONE", "DB"], [str(web.port)])
    assert run(scratch, [shell(f"{probe} && echo fine"), FIX, DONE], *options, exit=0)["verified"]
    assert model.requests[1].last.endswith("fine")


def test_checks_that_can_read_hidden_files_reach_no_host(scratch, web):
    scratch.commit({".env": "PASSWORD=hidden-words"})
    run(scratch, [FIX, DONE], "--allow-host", web.host, "--check", f"! curl -sS {web.url}", exit=0)
    assert not web.seen


def test_bad_grants_are_refused_before_anything_is_queued(scratch):
    for option, value, said in [
        ("--allow-host", "https://example.test/x", "is not a host"),
        ("--env", "UNSET", "is not set"),
        ("--env", "ANTHROPIC_API_KEY", "holds a secret"),
        ("--env", "PATH=/x", "cannot be passed"),
        ("--port", "80", ">= 1024"),
    ]:
        done = scratch.cli("run", "Look", option, value)
        assert done.returncode == 2 and said in done.stderr, done.stderr


def test_a_projects_own_files_cannot_open_the_network_untrusted(scratch):
    scratch.commit({".longrein/config.toml": 'ports = [5432]\nenv = ["HOME_TOKEN"]\nsetup_hosts = ["a.test"]'})
    said = scratch.cli("run", "Look").stderr
    assert all(words in said for words in ("ports: 5432", "env: HOME_TOKEN", "setup_hosts: a.test", "roles trust"))


@pytest.mark.parametrize(
    ("entry", "name", "port", "covered"),
    [
        ("Example.test", "example.test", 443, True),
        ("example.test", "example.test", 22, False),
        ("example.test", "a.example.test", 443, False),
        ("example.test:22", "example.test", 443, False),
        ("*.example.test", "a.b.example.test", 80, True),
        ("*.example.test", "badexample.test", 80, False),
        ("*.0.0.1", "127.0.0.1", 80, False),
        ("[::1]:8000", "::1", 8000, True),
    ],
)
def test_an_entry_covers_only_what_it_names(entry, name, port, covered):
    assert Host.parse(entry).covers(name, port) == covered


@pytest.mark.parametrize("entry", ["", "*", "a.test:0", "a.test:70000", "a.test/x", "me@a.test", "a.test\nb"])
def test_what_is_not_a_host_is_refused(entry):
    with pytest.raises(Problem):
        Host.parse(entry)


def test_private_addresses_are_told_from_public_ones_in_every_spelling():
    private = (
        "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 224.0.0.1 ::1 :: fe80::1 fd00::1"
    )
    wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1 fec0::1"
    assert not [address for address in f"{private} {wrapped}".split() if is_public(address)]
    assert all(map(is_public, ("93.184.215.14", "2606:2800::1", "64:ff9b::5db8:d70e")))


def test_a_name_that_leads_to_a_private_address_is_not_dialled_unless_listed_as_private(web):
    assert not Host.parse("db.test").private and Host.parse("private:db.test:5432").private
    with pytest.raises(Refusal, match="private address"):
        asyncio.run(dial("localhost", web.port, "tcp", private=False))
