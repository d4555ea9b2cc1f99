"""A running `longrein console`, and requests to it as a script would make them."""

import json
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit


class Answer(NamedTuple):
    status: int
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Console:
    def __init__(self, url):
        parts = urlsplit(url)
        self.url, self.host, (self.token,) = url, parts.netloc, parse_qs(parts.query)["token"]

    def page(self, path):
        return f"http://{self.host}{path}?token={self.token}"

    def open(self, method, path, body=None, headers=None, *, signed=True):
        connection = HTTPConnection(self.host, timeout=50)
        bearer = {"Authorization": f"Bearer {self.token}"} if signed else {}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(method, path, data, bearer | {"Connection": "close"} | (headers or {}))
        return connection.getresponse()

    def request(self, *args, **options):
        with self.open(*args, **options) as response:
            return Answer(response.status, dict(response.headers), response.read().decode(errors="replace"))

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)


@contextmanager
def served(scratch, *options):
    argv = scratch.argv("console", "--json", *options)
    with subprocess.Popen(argv, cwd=scratch.repo, env=scratch.env, stdout=subprocess.PIPE) as process:
        try:
            yield Console(json.loads(process.stdout.readline())["url"])
        finally:
            process.terminate()
    assert process.returncode == 0
