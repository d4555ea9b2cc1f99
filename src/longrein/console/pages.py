"""What each page shows. The templates say how."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from longrein.client import Client, guard
from longrein.client.pools import survey
from longrein.client.reading import overview
from longrein.client.reading import review as reviewing
from longrein.client.reading.blame import blame
from longrein.client.reading.grants import grants
from longrein.client.reading.graph import nodes
from longrein.client.redaction import redacted_diff
from longrein.console import diffs, graph, markup, steps
from longrein.console.api import Seq
from longrein.console.operation import Operation
from longrein.core import events as e
from longrein.core import images, reach
from longrein.core.contract import Contract
from longrein.core.errors import Fault, Problem
from longrein.core.lifecycle import State
from longrein.core.role import MODEL_RUNNERS
from longrein.core.task import Spend, Task
from longrein.core.text import duration
from longrein.settings.roles import DEFAULT_ROLE, Roles
from longrein.settings.workflows import Workflows

# These keep each page small whatever is stored. Each list links to the rest, or says how to narrow it.
TASKS, EVENTS, NODES, DIFF_LINES, WHOLE_DIFF_LINES = 40, 150, 200, 500, 20_000
CACHED_DIFFS = 16
GROUPS: dict[str, tuple[State, ...]] = {
    "needs_you": ("waiting_for_approval", "paused"),
    "running": ("running", "verifying", "compacting", "waiting"),
    "queued": ("queued",),
}
Shown = Literal["", "needs_you", "running", "queued", "completed", "failed", "cancelled"]


class Page(NamedTuple):
    template: str
    values: dict[str, Any]


class File(NamedTuple):
    data: bytes
    type: str
    # The name to save it under, if it is not to be shown.
    name: str | None = None


class Row(NamedTuple):
    task: Task
    spend: Spend
    waiting_on: str | None
    party: str | None


PAGES: dict[str, Operation] = {}
_diffs: OrderedDict[tuple[str, str, int], diffs.Diff] = OrderedDict()


def page[F: Callable[..., Any]](path: str) -> Callable[[F], F]:
    def add(function: F) -> F:
        PAGES[path] = Operation.of(function)
        return function

    return add


@page("/")
def tasks(client: Client, q: Annotated[str, Meta(max_length=200)] = "", show: Shown = "", before: float = 0) -> Page:
    store, found = client.store, dict[str, list[Task]]()
    most = TASKS * (5 if show in GROUPS else 1)
    for name, states in GROUPS.items():
        if show in ("", name) and not before:
            found[name] = overview.unfinished(store, q, states, most + 1, beneath=name == "needs_you" or bool(show))
    if show not in GROUPS:
        states = (show,) if show in ("completed", "failed", "cancelled") else ()
        found["ended"] = overview.ended(store, q, states, before, most + 1)
    # A task that waits is listed with the running ones, but it holds no slot and is not counted as one.
    counts = overview.counts(store) | {"waiting": 0}
    values = {
        "groups": {name: [_row(client, task) for task in group[:most]] for name, group in found.items()},
        "more": [name for name, group in found.items() if group[most:]],
        "counts": {name: sum(counts.get(state, 0) for state in states) for name, states in GROUPS.items()},
        "day": overview.last_day(store),
        "alarms": guard.alarms(client),
        "fleet": survey(client),
    }
    return Page("tasks.html", values | {"q": q, "show": show, "before": before})


@page("/new")
def new(client: Client) -> Page:
    root = client.location.root
    choices = {"roles": Roles(client.places, root).names(), "workflows": list(Workflows(client.places, root).named)}
    return Page("new.html", {"project": str(root), "role": DEFAULT_ROLE, **choices})


@page("/review")
def review(client: Client, since: str = "7d", here: bool = False) -> Page:
    found = reviewing.review(client, since, everywhere=not here)
    return Page("review.html", {"review": found, "since": since, "here": here, "project": str(client.location.root)})


@page("/tasks/{id}")
def task(client: Client, id: str, before: Seq = 0) -> Page:
    found = client.get(id)
    entries = [link.entry() for link in overview.newest_links(client.store, found, before, EVENTS)]
    return Page("task.html", {"view": _view(client, found, entries, DIFF_LINES), "before": before})


@page("/tasks/{id}/diff")
def diff(client: Client, id: str) -> Page:
    found = client.get(id)
    return Page("diff.html", {"task": found, "diff": _diff(client, found, WHOLE_DIFF_LINES)})


@page("/tasks/{id}/events/{seq}")
def event(client: Client, id: str, seq: Seq, result: Seq = 0, whole: bool = False) -> Page | File:
    found = client.get(id)
    links = [
        link
        for number in (seq, result)
        if 0 < number <= found.seq
        for link in overview.newest_links(client.store, found, number + 1, 1)
    ]
    if not links:
        raise Problem(f"Task {found.id} has no event {seq}.")
    if whole:
        text = steps.whole(client.store, links[0].entry().event)
        return File(text.encode(), "text/plain", f"longrein-{found.id}-{seq}.txt")
    return Page(
        "event.html", {"task": found, "details": list(steps.details(client.store, (link.entry() for link in links)))}
    )


@page("/tasks/{id}/images/{sha256}")
def image(client: Client, id: str, sha256: str) -> File:
    data = client.store.held(client.get(id).id, sha256) or b""
    if not (kind := images.media_type(data)):
        raise Problem(f"Task {id} holds no such image.")
    return File(data, kind)


@page("/tasks/{id}/export")
def export(client: Client, id: str) -> File:
    found = client.get(id)
    return File(report(client, found).encode(), "text/html", f"longrein-{found.id}.html")


def report(client: Client, task: Task) -> str:
    """The task and all beneath it as one page, which has no script and loads nothing."""
    store = client.store
    views = [
        _view(client, member, list(store.entries(member.id)), WHOLE_DIFF_LINES, for_others=True)
        for member in store.subtree(task)
    ]
    return markup.render(
        "report.html",
        None,
        views=views,
        details=lambda step: steps.details(store, step.entries),
        data_url=lambda blob: images.data_url(store.blob(blob.sha256)),
        now=store.db.now(),
    )


def _row(client: Client, task: Task) -> Row:
    whose = blame(client.store, task)
    why = client.waiting_on(task)
    if task.state == "waiting":
        why = f"{why} Next try in {duration(task.wake_at - time.time())}." if task.wake_at else f"Waiting for {why}"
    return Row(task, client.store.spend(task), why, whose.party if whose else None)


def _view(
    client: Client, task: Task, entries: list[e.Entry], diff_lines: int, *, for_others: bool = False
) -> dict[str, Any]:
    store = client.store
    contract = None if task.purged else store.contract(task)
    drawn, waiting = _nodes(client, task, contract), client.needing_a_person(task)
    paused = {one.id for one in waiting if one.state == "paused"}
    return {
        **_row(client, task)._asdict(),
        "contract": contract,
        "reach": reach.of_contract(contract) if contract else {},
        "grants": grants(store, task, contract) if contract and not task.ended else {},
        "has_agent": contract and contract.role.runner in MODEL_RUNNERS,
        "ancestors": list(_ancestors(client, task))[::-1],
        "waiting": [one for one in waiting if one.request or one.parent not in paused][:TASKS],
        "blame": blame(store, task),
        "graph": graph.draw(drawn[:NODES]) if drawn else None,
        "more_nodes": len(drawn[NODES:]),
        "steps": steps.steps(entries),
        "first": entries[0].seq if entries else 1,
        "diff": _diff(client, task, diff_lines, for_others=for_others),
    }


def _ancestors(client: Client, task: Task) -> Iterator[Task]:
    while task.parent:
        yield (task := client.store.get(task.parent))


def _nodes(client: Client, task: Task, contract: Contract | None) -> list[graph.Node]:
    """The steps of its plan; or, where it has none, the tasks that it started."""
    children = client.store.select("children", id=task.id)
    # Finding the plan takes the whole ledger, which may be long.
    planned = nodes(client.store, task) if contract and (children or contract.role.runner == "workflow") else []
    if not planned:
        return [
            graph.Node(one.name or one.id, one.role, one.title, one.outcome or one.state, one.id) for one in children
        ]
    jumps = {node.on_failure: node.id for node in planned if node.on_failure}
    return [
        graph.Node(
            node.id,
            node.kind + f" · try {node.attempts}" * (node.attempts > 1),
            "\n".join(filter(None, (node.title or node.id, node.reason))),
            node.state,
            node.task,
            node.depends_on or ((jumps[node.id],) if node.id in jumps else ()),
        )
        for node in planned
    ]


def _diff(client: Client, task: Task, lines: int, *, for_others: bool = False) -> diffs.Diff | None:
    """None if its trees are gone. A live page asks for the same diff with each event, so the latest are kept."""
    if task.purged:
        return None
    if task.tree == task.base:
        return diffs.parse("", lines)
    key = (task.base, task.tree, lines)
    if for_others or not (found := _diffs.get(key)):
        try:
            patch = redacted_diff(client, task) if for_others else client.diff(task.id)
            found = diffs.parse(patch.decode(errors="backslashreplace"), lines)
        except Fault, Problem:
            return None
        if not for_others and client.get(task.id).tree == task.tree:
            _diffs[key] = found
        with suppress(KeyError):
            while len(_diffs) > CACHED_DIFFS:
                _diffs.popitem(last=False)
    return found
