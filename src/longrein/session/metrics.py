"""Reads a role's Prometheus under the task's leases, and judges from it whether a service has recovered."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from msgspec import Struct
lazy import h11

from longrein.core import leases, recovery
from longrein.core.errors import Fault, Problem
from longrein.core.prometheus import Condition
from longrein.core.role import Role
from longrein.core.text import one_line, some
from longrein.environment.box.commands import Ran
from longrein.session.authority import Warden
from longrein.session.session import Session
from longrein.settings import secrets
lazy from longrein.environment.network import http
lazy from longrein.environment.network.egress import Egress

MAX_BYTES = 8 * 2**20
REQUEST_TIMEOUT_S = 30
# Below any usual scrape interval, so that no sample goes unseen.
POLL_S = 5


class Series(Struct):
    metric: dict[str, str] = {}
    # A moment and a value, for an instant query; a list of them, for a range.
    value: tuple[float, str] | None = None
    values: list[tuple[float, str]] = []

    @property
    def name(self) -> str:
        labels = (f'{key}="{text}"' for key, text in self.metric.items() if key != "__name__")
        return f"{self.metric.get('__name__', '')}{{{','.join(labels)}}}"

    @property
    def samples(self) -> list[tuple[float, float]]:
        return [(moment, float(text)) for moment, text in ([self.value] if self.value else self.values)]


class BadQuery(Problem):
    """Prometheus will never answer this, however often it is asked."""


class _Answer(Struct):
    status: str
    data: Any = None
    error: str = ""
    kind: str = msgspec.field(default="", name="errorType")


class Metrics(NamedTuple):
    session: Session
    role: Role
    warden: Warden

    async def get(self, path: str, **parameters: object) -> Any:
        """The `data` of an answer from /api/v1/. A Problem if there is none."""
        assert self.role.prometheus
        base = self.role.prometheus.url.rstrip("/")
        try:
            async with asyncio.timeout(REQUEST_TIMEOUT_S):
                status, body = await self._request(base, f"/api/v1/{path}?{urlencode(parameters)}")
        except (OSError, ValueError, h11.ProtocolError) as error:
            raise Problem(f"Cannot read {base}: {str(error) or 'it did not answer in time'}") from None
        if len(body) > MAX_BYTES:
            raise Problem(f"The answer is larger than {MAX_BYTES // 2**20} MB; narrow the query, or aggregate.")
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except msgspec.DecodeError:
            raise Problem(f"{base} answered HTTP {status}, and not as Prometheus does.") from None
        if answer.status != "success":
            raise (BadQuery if answer.kind == "bad_data" else Problem)(f"Prometheus says: {answer.error}")
        return answer.data

    async def series(self, path: str, **parameters: object) -> list[Series]:
        data = await self.get(path, **parameters)
        try:
            found = [{"value": data["result"]}] if data["resultType"] == "scalar" else data["result"]
            return msgspec.convert(found, list[Series])
        except msgspec.ValidationError, KeyError, TypeError:
            raise BadQuery("The query does not give numbers.") from None

    async def _request(self, base: str, target: str) -> tuple[int, bytes]:
        authority, url, headers = self.session.authority, http.Url.parse(base + target), []
        egress = Egress(self.warden, self.role.hosts, authority.registries)
        opening = egress.open(url.name, url.port, url.scheme)
        for name in self.role.secrets:
            secret = secrets.described(self.session.services.config, name)
            # A secret goes only to its own address, and only with a request that it allows.
            if secret.url and f"{base}/".startswith(f"{secret.url.rstrip('/')}/") and secret.allows("GET", url.target):
                header, _, form = secret.header.partition(": ")
                headers = [(header.encode(), form.replace("{}", await authority.secrets.value(name)).encode())]
                opening = egress.under(f"secret:{name}", url.host, url.name, url.port, url.scheme, private=True)
        async with opening as line:
            response, stream = await http.ask(line, b"GET", url, headers, http.once(b""))
            return response.status_code, await http.gathered(stream, MAX_BYTES)


async def recovered(session: Session, check: str, *, wait: bool) -> Ran:
    """Unless it is to `wait`, one look decides. Time before this call never counts: it may precede the remedy."""
    role, settings, conditions = recovery.watch(check, [session.contract.role, *session.contract.roles.values()])
    metrics, began, lines = Metrics(session, role, Warden(session)), time.monotonic(), list[str]()
    session.authority.lease(leases.named(role.hosts, role.secrets))
    since: float | None = None
    while True:
        healthy, seen = await _look(metrics, conditions)
        now = time.monotonic() - began
        lines += [f"At {now:.0f} s  {line}" for line in seen]
        since = (now if since is None else since) if healthy else None
        if not wait or (now >= settings.within_s if since is None else now - since >= settings.hold_s):
            break
        await asyncio.sleep(min(POLL_S, settings.hold_s / 4))
    if wait:
        lines.append(f"Healthy for {settings.hold_s:g} s." if healthy else f"Not healthy after {now:.0f} s.")
    return Ran(int(not healthy), "\n".join(lines).encode(), 0, now, False, False)


async def _look(metrics: Metrics, conditions: Sequence[Condition]) -> tuple[bool, list[str]]:
    healthy, lines = True, []
    for condition in conditions:
        try:
            found = await metrics.series("query", query=condition.query)
            values = [(series.name, value) for series in found for _, value in series.samples]
            wrong = [(name, value) for name, value in values if not condition.holds([value])]
            seen = some([f"{name} {value:.4g}" for name, value in wrong or values]) or "no data"
        except BadQuery as problem:
            raise Fault(f"The condition `{condition}` cannot be checked. {problem}") from None
        except Problem as problem:
            values, seen = [], str(problem)
        holds = condition.holds([value for _, value in values])
        healthy &= holds
        lines.append(f"{'holds' if holds else 'FAILS'}  {condition}: {one_line(seen, 400)}")
    return healthy, lines
