"""The model as the agent sees it. The key is added out here, and each reply is metered before the agent has it."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import h11
import msgspec
from msgspec.structs import replace

from longrein.core import events as e
from longrein.core.config import ProviderConfig
from longrein.core.contract import Model
from longrein.core.ports import Stream
from longrein.environment.network import http
from longrein.providers import APIS
from longrein.providers.failures import Failure, error_in
from longrein.providers.transport import Answer, conclude, metered, without_key
from longrein.runners.acp.watch import Watch
from longrein.session import model as models
from longrein.session.session import Session

PLACEHOLDER = "placeholder-for-the-model-key"
MAX_REQUEST_BYTES = 64 * 2**20
PASSED_HEADERS = (b"anthropic-beta", b"openai-beta")
# Any other kind of tool runs at the provider, and could reach a network that the role may not.
OWN_TOOLS = (None, "function", "custom", "namespace", "local_shell", "apply_patch")
WITHHELD_FIELDS = ("mcp_servers", "web_search_options", "plugins", "models", "background")


class Gateway:
    def __init__(self, session: Session, watch: Watch, model: Model, pause: Callable[[], Awaitable[bool]]) -> None:
        """`pause` is awaited before each request, and says whether that may go ahead."""
        self._session, self._watch, self._model, self._pause = session, watch, model, pause
        self._api = APIS[model.api]

    async def serve(self, stream: Stream) -> None:
        await http.serve(stream, self._handle)

    async def _handle(self, agent: http.Peer, request: h11.Request) -> None:
        data = await http.gathered(agent.body(), MAX_REQUEST_BYTES)
        path = request.target.decode().partition("?")[0]
        answers: list[Answer] = []
        if request.method != b"POST" or path.removeprefix("/v1") != self._api.PATH.removeprefix("/v1"):
            answers.append(_error(404, f"This gateway serves only POST {self._api.PATH}."))
        elif len(data) > MAX_REQUEST_BYTES:
            answers.append(_error(413, "request_too_large"))
        else:
            headers = {name.decode(): value.decode() for name, value in request.headers if name in PASSED_HEADERS}
            await self._watch.see_through(self._ask(self._confined(data), headers, answers))
        if not answers:
            await agent.next()  # Its turn is being cancelled. An error would only have it try again.
            return
        status, kind, body, *_ = answers[-1]
        head = h11.Response(status_code=status, headers=[("content-type", kind), ("content-length", str(len(body)))])
        await agent.message(head, http.once(body))

    def _confined(self, data: bytes) -> bytes:
        """The request, for the task's own model whichever it named, and with no tool that runs at the provider."""
        body = msgspec.json.decode(data, type=dict[str, Any])
        body = {key: value for key, value in body.items() if key not in WITHHELD_FIELDS} | {"model": self._model.id}
        if isinstance(tools := body.get("tools"), list):
            body["tools"] = [tool for tool in tools if isinstance(tool, dict) and tool.get("type") in OWN_TOOLS]
        if self._model.api == "chat" and body.get("stream"):
            body["stream_options"] = {"include_usage": True}
        return msgspec.json.encode(body | self._model.config.request)

    async def _ask(self, body: bytes, headers: dict[str, str], answers: list[Answer]) -> None:
        if not await self._pause():
            return
        received: list[Answer] = []
        send = partial(self._send, body, headers, received)
        reply = await models.ask(self._session, models.Request(self._model, "", [], [msgspec.Raw(body)], send=send))
        if isinstance(reply, e.Replied | Failure):
            answers += received or [_error(400, "The provider's reply could not be read.")]
        else:
            self._watch.stop(reply)

    async def _send(
        self, body: bytes, headers: dict[str, str], received: list[Answer], key: str
    ) -> e.Replied | Failure:
        model, services = self._model, self._session.services
        idle_s = services.config.providers.get(model.provider, ProviderConfig()).idle_timeout_s
        answer = await services.transport.exchange(model, key, body, headers, idle_s)
        if isinstance(answer, Failure):
            return answer
        said = _unstreamed(answer) or conclude(model, answer)
        if (reply := without_key(key, said)) is not said:
            answer = answer._replace(body=answer.body.replace(key.encode(), PLACEHOLDER.encode()))
        received.append(answer)
        self._watch.rejected = reply.message if isinstance(reply, Failure) else None
        if isinstance(reply, Failure):
            return reply
        # The agent keeps its own conversation, so there is nothing to replay.
        return replace(metered(model, reply, body, len(answer.body)), items=())


def _unstreamed(answer: Answer) -> e.Replied | None:
    """A reply that came in one piece, which is kept as it is. None for anything else, and for an error."""
    try:
        whole = msgspec.json.decode(answer.body, type=dict) if answer.kind == "application/json" else {}
    except msgspec.DecodeError:
        return None
    if answer.status != 200 or not whole or error_in(whole):
        return None
    counts = whole.get("usage") or {}
    read, written = (counts.get(f"cache_{kind}_input_tokens") or 0 for kind in ("read", "creation"))
    sent = (counts.get("input_tokens") or counts.get("prompt_tokens") or 0) + read + written
    usage = e.Usage(sent, counts.get("output_tokens") or counts.get("completion_tokens") or 0, read, written)
    return e.Replied(answer.body.decode(), (), usage, "done")


def _error(status: int, message: str) -> Answer:
    error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
    return Answer(status, "application/json", msgspec.json.encode(error))
