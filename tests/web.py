"""Servers on loopback for a box to reach, or to fail to reach."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Web(ThreadingHTTPServer):
    """Answers from `pages`: bytes, or a function of the handler. Any other path gets its own request back."""

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages, self.seen, self.port = {}, [], self.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def targets(self):
        return [f"{seen.method} {seen.target}" for seen in self.seen]


class _Handler(BaseHTTPRequestHandler):
    def answer(self, body=b"", status=200, **headers):
        self.send_response(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body))
        page = self.server.pages.get(self.path, f"{self.command} {self.path}\n{self.headers}".encode() + body)
        with suppress(ConnectionError):
            page(self) if callable(page) else self.answer(page)

    do_HEAD = do_POST = do_DELETE = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
