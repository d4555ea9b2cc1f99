"""The scripted model's server. It rejects what real providers reject, so a test against it finds those faults."""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import msgspec

from longrein.testing.formats import FORMATS, Answer, Chunk, Format
from longrein.testing.script import Call, Error, Reply, Request, Silence, Turn

Script = Sequence[Turn] | Callable[[Request], Turn]
PROVIDERS = {"messages": "anthropic", "responses": "openai", "chat": "chat"}
SCRIPT_OVER = "I have nothing to add."
BYTES_PER_TOKEN = 4


class ScriptedModel:
    """Answers the Nth request of a conversation with the Nth turn of its script, however often it is asked.

    A script that is a function is asked for every turn. Past the end of a list, the model answers in prose.
    """

    key = "scripted-model-key"

    def __init__(self, script: Script = (), *, strict: bool = True, keep: bool = True, port: int = 0) -> None:
        """Turn `strict` off for a client that rewrites its history, and `keep` off to remember no requests."""
        self.requests: list[Request] = []
        self.rejected: list[str] = []
        self._scripts: dict[str, Script] = {"": script}
        self._faults: list[Turn] = []
        self._strict, self._keep, self._lock = strict, keep, threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self) -> ScriptedModel:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def script(self, script: Script, *, when: str = "") -> None:
        """Sets the script for conversations whose first message holds `when`. The one set last wins."""
        self._scripts = {when: script} | {other: kept for other, kept in self._scripts.items() if other != when}
        self._scripts[""] = self._scripts.pop("")

    def interject(self, *turns: Turn) -> None:
        """Answers the next requests with these, once each, ahead of any script."""
        self._faults += turns

    def env(self, api: str = "messages") -> dict[str, str]:
        """The variables that make Longrein use this model, through `messages`, `responses` or `chat`."""
        return {
            "LONGREIN_MODEL": f"{PROVIDERS[api]}/scripted",
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_BASE_URL": f"{self.url}/v1",
            **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), self.key),
        }

    def respond(self, format: Format, data: bytes, headers: dict[str, str]) -> Answer | Error | Silence:
        if self.key not in (headers.get("x-api-key"), headers.get("authorization", "").removeprefix("Bearer ")):
            return Error(401, "invalid key", "authentication_error")
        try:
            request = _read(format, data, headers)
            if self._strict:
                _validate(format, request)
        except (ValueError, KeyError, TypeError) as error:
            self.rejected.append(repr(error))
            return Error(400, str(error), "invalid_request_error")
        with self._lock:
            if self._keep:
                self.requests.append(request)
            turn = self._faults.pop(0) if self._faults else self._scripted(request)
        while callable(turn):
            turn = turn(request)
        if isinstance(turn, Error | Silence):
            return turn
        if not isinstance(turn, Reply):
            turn = Reply(turn) if isinstance(turn, str) else Reply("", [turn] if isinstance(turn, Call) else turn)
        seal = _seal(request.body, request.body[format.history])
        calls = [(f"call_{seal}_{number}", call) for number, call in enumerate(turn.calls)]
        tokens = turn.tokens or (request.size // BYTES_PER_TOKEN, len(str(turn)) // BYTES_PER_TOKEN)
        return Answer(turn, calls, seal, *tokens)

    def _scripted(self, request: Request) -> Turn:
        script = next(script for when, script in self._scripts.items() if when in request.opening)
        return script if callable(script) else next(iter(script[request.turn :]), SCRIPT_OVER)


def _read(format: Format, data: bytes, headers: dict[str, str]) -> Request:
    body = msgspec.json.decode(data, type=dict)
    verbs = [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
    system, messages = format.read(body)
    if not messages:
        raise ValueError("at least one message is required")
    return Request(format.name, body, headers, len(data), system, verbs, messages)


def _validate(format: Format, request: Request) -> None:
    if bad := [name for name in request.verbs if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII)]:
        raise ValueError(f"the tool name {bad[0]!r} does not match ^[a-zA-Z0-9_-]{{1,64}}$")
    unanswered: set[str] = set()
    for message in request.messages:
        if message.role == "assistant":
            unanswered.update(message.ids)
        elif message.role == "user" and unanswered:
            break
        elif not unanswered.issuperset(message.ids):
            raise ValueError(f"a tool result answers no call: {message.ids[0]}")
        else:
            unanswered.difference_update(message.ids)
    if unanswered:
        raise ValueError(f"calls were found without results directly after them: {', '.join(unanswered)}")
    if request.messages[-1].role == "assistant":
        raise ValueError("the conversation must end with a message from the user")
    # Each seal covers all that came before it, so the last one vouches for the rest.
    sealed = [message for message in request.messages if message.seal]
    if len(sealed) != request.turn:
        raise ValueError("the reasoning of an earlier reply was not sent back")
    if sealed and sealed[-1].seal != _seal(request.body, request.body[format.history][: sealed[-1].place]):
        raise ValueError("invalid signature: the system prompt, the tools or an earlier message was changed")


def _seal(body: dict[str, Any], history: list[Any]) -> str:
    prefix = [body.get("system"), body.get("instructions"), body.get("tools"), history]
    return hashlib.sha1(msgspec.json.encode(prefix)).hexdigest()[:16]


class _Server(ThreadingHTTPServer):
    model: ScriptedModel
    request_queue_size = 1024


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = 2**16

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def finish(self) -> None:
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        format = FORMATS.get(self.path.partition("?")[0])
        headers = {name.lower(): value for name, value in self.headers.items()}
        match self.server.model.respond(format, data, headers) if format else Error(404, "no such path"):
            case Answer() as answer if format:
                self._send(200, _events(format.stream(answer)) + b"data: [DONE]\n\n" * (format.name == "chat"))
            case Error(status=0):
                self.close_connection = True
            case Error(status, message, kind, extra):
                error = {"type": "error", "error": {"type": kind, "code": kind, "message": message}}
                self._send(status, _events([error]) if status == 200 else msgspec.json.encode(error), **extra)
            case Silence(seconds):
                self._keep_alive(time.monotonic() + seconds)

    def _send(self, status: int, body: bytes | None, /, **headers: str) -> None:
        self.send_response(status)
        headers["content-type"] = "text/event-stream" if status == 200 else "application/json"
        headers |= {"connection": "close"} if body is None else {"content-length": str(len(body))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body or b"")

    def _keep_alive(self, until: float) -> None:
        self._send(200, None)
        while time.monotonic() < until:
            self.wfile.write(b": keep-alive\n\n")
            self.wfile.flush()
            time.sleep(0.05)


def _events(chunks: Iterable[Chunk]) -> bytes:
    named = ((f"event: {chunk['type']}\n" if "type" in chunk else "", chunk) for chunk in chunks)
    return b"".join(b"%sdata: %s\n\n" % (name.encode(), msgspec.json.encode(chunk)) for name, chunk in named)
