"""The HTTP API. Its words are those of the command line."""

import itertools
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from longrein.client import Client, Submission, again
from longrein.client import guard as guarding
from longrein.client.reading import graph as graphs
from longrein.client.reading import review as reviewing
from longrein.client.reading import timeline
from longrein.console.operation import Operation
from longrein.core import reach
from longrein.core.errors import Problem

Json = dict[str, Any]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Seq = Annotated[int, Meta(ge=0, lt=2**31)]
Shown = Annotated[str | None, Meta(description="The id of the request that you saw. Any other is left unanswered.")]


class Route(NamedTuple):
    method: str
    path: str
    operation: Operation


ROUTES: list[Route] = []
STREAMS = {
    "/api/tasks/{id}/events": "The task's ledger as server-sent events, until it ends. Resumes after Last-Event-ID.",
    "/api/changes": "A server-sent event whenever any task changes, or with `?task=ID` any in that task's tree.",
}


def route[F: Callable[..., Any]](
    method: str, path: str, arguments: type[msgspec.Struct] | None = None
) -> Callable[[F], F]:
    def add(function: F) -> F:
        ROUTES.append(Route(method, f"/api{path}", Operation.of(function, arguments)))
        return function

    return add


@route("GET", "/tasks")
def ls(client: Client, all: bool = False, limit: Limit = 50) -> list[Json]:
    """This project's tasks, or with `all` those of every project, newest first."""
    return [client.report(task) for task in client.tasks(everywhere=all, limit=limit)]


@route("POST", "/tasks", Submission)
def run(client: Client, **submission: Any) -> Json:
    """Queues a task on the folder that the console was started in."""
    return client.report(client.submit(**submission))


@route("GET", "/inbox")
def inbox(client: Client) -> list[Json]:
    """The tasks that are waiting for a person, in every project."""
    return [client.report(task) for task in client.inbox()]


@route("GET", "/guard")
def guard(client: Client) -> list[guarding.Alarm]:
    """The alarms that stand now."""
    return guarding.alarms(client)


@route("GET", "/review")
def review(client: Client, since: str = "7d", all: bool = False) -> reviewing.Review:
    """What came of a period's tasks."""
    return reviewing.review(client, since, everywhere=all)


@route("GET", "/tasks/{id}")
def show(client: Client, id: str) -> Json:
    """A task's state, outcome, checks, refusals and spend."""
    return client.report(client.get(id))


@route("GET", "/tasks/{id}/contract")
def contract(client: Client, id: str) -> Json:
    """A task's goal, and the list of what it can touch."""
    found = client.store.contract(client.get(id))
    return {"goal": found.goal, "reach": reach.of_contract(found)}


@route("GET", "/tasks/{id}/graph")
def graph(client: Client, id: str) -> list[Json]:
    """The nodes of a task's workflow, each with its state, its task and its edges."""
    return [node._asdict() for node in graphs.nodes(client.store, client.get(id))]


@route("GET", "/tasks/{id}/log")
def log(client: Client, id: str, after: Seq = 0, limit: Limit = 1000, full: bool = False) -> list[Json]:
    """A task's events after the one numbered `after`. With `full`, whole outputs and diffs too."""
    links = itertools.islice(client.store.links(client.get(id).id, after), limit)
    return [timeline.as_json(client.store, link, full=full) for link in links]


@route("GET", "/tasks/{id}/diff")
def diff(client: Client, id: str) -> Json:
    """A task's changes, delivered or not."""
    return {"id": client.get(id).id, "diff": client.diff(id).decode(errors="backslashreplace")}


@route("POST", "/tasks/{id}/approve")
def approve(
    client: Client, id: str, text: str = "", always: bool = False, budget: float | None = None, request: Shown = None
) -> Json:
    """Approves what a task is waiting for."""
    return client.report(client.approve(_still_asking(client, id, request), text, always=always, budget=budget))


@route("POST", "/tasks/{id}/reject")
def reject(client: Client, id: str, reason: str = "", request: Shown = None) -> Json:
    """Rejects what a task is waiting for."""
    return client.report(client.reject(_still_asking(client, id, request), reason))


@route("POST", "/tasks/{id}/answer")
def answer(client: Client, id: str, text: str, request: Shown = None) -> Json:
    """Answers a task's question, or picks one of its choices."""
    return client.report(client.answer(_still_asking(client, id, request), text))


@route("POST", "/tasks/{id}/steer")
def steer(client: Client, id: str, text: str) -> Json:
    """Adds an instruction to a task's contract."""
    return client.report(client.steer(id, text))


@route("POST", "/tasks/{id}/revoke")
def revoke(client: Client, id: str, grant: str | None = None) -> Json:
    """Takes a grant, or with none every one, from a task and all beneath it."""
    return client.report(client.revoke(id, grant))


@route("POST", "/tasks/{id}/retry")
def retry(client: Client, id: str, from_call: str | None = None) -> Json:
    """Queues a new task with an ended one's contract."""
    return client.report(again.retry(client, id, from_call))


@route("POST", "/tasks/{id}/continue")
def continue_(client: Client, id: str, text: str) -> Json:
    """Queues a new task that builds on an ended one's work."""
    return client.report(again.continue_(client, id, text))


@route("POST", "/tasks/{id}/pause")
def pause(client: Client, id: str) -> Json:
    """Stops a task and all beneath it, to go on later."""
    return client.report(client.pause(id))


@route("POST", "/tasks/{id}/resume")
def resume(client: Client, id: str) -> Json:
    """Lets a paused task go on."""
    return client.report(client.resume(id))


@route("POST", "/tasks/{id}/cancel")
def cancel(client: Client, id: str) -> Json:
    """Ends a task and all beneath it. The work so far is kept."""
    return client.report(client.cancel(id))


@route("POST", "/tasks/{id}/apply")
def apply(client: Client, id: str) -> Json:
    """Merges a task's work into the folder that it came from. On a conflict, nothing is changed."""
    task = client.get(id)
    return {"id": task.id, "verified": task.verified, **client.apply(id)._asdict()}


def _still_asking(client: Client, id: str, shown: str | None) -> str:
    request = client.get(id).request
    if shown is not None and request and request.id != shown:
        raise Problem(f"Task {id} now asks for something else; read that first.")
    return id


def openapi() -> Json:
    paths: dict[str, Json] = {}
    for method, path, operation in ROUTES:
        paths.setdefault(path, {})[method.lower()] = _described(method, path, operation)
    for path, summary in STREAMS.items():
        answer = {"description": "A stream.", "content": {"text/event-stream": {"schema": {"type": "string"}}}}
        paths[path] = {"get": {"summary": summary, "parameters": _in_path(path), "responses": {"200": answer}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Longrein", "version": version("longrein")},
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
        "security": [{"token": []}],
    }


def _described(method: str, path: str, operation: Operation) -> Json:
    schema = operation.schema
    fields = {name: field for name, field in schema["properties"].items() if f"{{{name}}}" not in path}
    required = [name for name in schema.get("required", ()) if name in fields]
    error = {"type": "object", "properties": {"error": {"type": "string"}}}
    described: Json = {
        "operationId": operation.name,
        "summary": operation.description,
        "parameters": _in_path(path),
        "responses": {
            "200": {"description": "What the command prints with --json.", **_as_json({})},
            "default": {"description": "Why it was not done.", **_as_json(error)},
        },
    }
    if method == "GET":
        described["parameters"] += [{"name": name, "in": "query", "schema": field} for name, field in fields.items()]
    else:
        body = {"type": "object", "properties": fields, "required": required, "additionalProperties": False}
        described["requestBody"] = {"required": bool(required), **_as_json(body)}
    return described


def _in_path(path: str) -> list[Json]:
    return [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}] if "{id}" in path else []


def _as_json(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}
