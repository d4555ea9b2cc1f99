"""How a task looks in the terminal."""

import time
from collections.abc import Callable, Iterable

import click
import msgspec

from longrein.cli.output import Styled, ago, field, json_option, say, say_json, table, task_argument, width
from longrein.client import Client
from longrein.client.reading import graph
from longrein.client.reading.timeline import Line
from longrein.core.reach import Reach
from longrein.core.task import CheckResult, Spend, Task
from longrein.core.text import counted, duration, one_line, some

COLOURS = {"completed": "green", "failed": "red", "waiting_for_approval": "yellow", "paused": "yellow"}
LAYERS = {"proposed": "magenta", "executed": "blue", "verified": "green", "person": "yellow"}
DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# These keep a report to one screen. `log` and `--json` have the rest.
MAX_TEXT, MAX_REFUSALS, MAX_TREE = 700, 3, 30


def standing(task: Task) -> Styled:
    word = f"{task.outcome}/{task.cause}" if task.cause else task.outcome or task.state
    return Styled(word, COLOURS.get(task.state), bold=True)


def spent(spend: Spend) -> str:
    money = f"${spend.usd:.2f}" if not spend.unpriced else f"${spend.usd:.2f} and unpriced" if spend.usd else "unpriced"
    return f"{counted(spend.requests, 'turn')}, {spend.input_tokens + spend.output_tokens:,} tokens, {money}"


def show_line(line: Line, prefix: str = "") -> None:
    text = Styled(one_line(line.text, max(20, width() - len(prefix) - 10)), "red" if line.bad else None)
    say(Styled(prefix, dim=True), Styled(line.layer.ljust(10), LAYERS.get(line.layer)), text)


def show_reach(reach: Reach) -> None:
    indent = max(map(len, reach)) + 2
    for label, entries in reach.items():
        field(label, some(entries, 40) or "none", indent)


def show_diff(patch: bytes, most: int | None = None) -> None:
    lines = patch.decode(errors="backslashreplace").replace("\r\n", "\n").split("\n")[:-1]
    if lines:
        say(*(Styled(f"{line}\n", DIFF_COLOURS.get(line[:1])) for line in lines[:most]), end="")
    if most and lines[most:]:
        say(f"… and {counted(len(lines) - most, 'more line')}")


def acting_on_a_task(action: Callable[[Client, str], Task], help: str) -> click.Command:
    """A command that does one thing to a task, and then reports on it."""

    @click.command(help=help)
    @task_argument
    @json_option
    def command(id: str, as_json: bool) -> None:
        client = Client()
        show_task(client, action(client, id), as_json)

    return command


def show_tasks(client: Client, tasks: list[Task], as_json: bool, empty: str) -> None:
    if as_json:
        say_json([client.report(task) for task in tasks])
    elif tasks:
        table(row for task in tasks for row in _rows(client, task, only_if_open=True))
    else:
        say(empty)


def show_task(client: Client, task: Task, as_json: bool) -> None:
    if as_json:
        say_json(client.report(task))
        return
    say(standing(task), f"  {task.id}  {task.role}  ", one_line(task.title, max(20, width() - 50)))
    if task.summary:
        field(_speaker(client, task), _cut(task.summary))
    if task.result is not None:
        field("result", task.result if isinstance(task.result, str) else msgspec.json.encode(task.result).decode())
    if task.files:
        field("changed", some(task.files, 8) + " (kept, not delivered)" * (task.outcome not in (None, "delivered")))
    for refusal in task.refusals[:MAX_REFUSALS]:
        field("refused", Styled(one_line(f"{refusal.what}: {refusal.why}", 200), "red"))
    if task.refusals[MAX_REFUSALS:]:
        field("", f"and more: see `longrein log {task.id}`")
    for check in task.checks:
        field("check", _check(check))
    for criterion, evidence in map(msgspec.structs.astuple, task.criteria):
        field("criterion", Styled(f"{criterion}: {evidence or 'no evidence'}", "green" if evidence else "yellow"))
    if task.commit:
        field("branch", f"{task.branch} at {task.commit[:10]}, read back")
    elif task.branch:
        field("branch", f"{task.branch}, in the store. `longrein wait {task.id}` fetches it into {task.project}.")
    if task.url:
        field("pushed", f"{task.url}, read back")
    for caveat in task.caveats:
        field("note", Styled(caveat, "yellow"))
    if (rows := list(_rows(client, task)))[1:]:
        table(rows[1:])
        unstarted = [node for node in graph.nodes(client.store, task) if node.state in ("pending", "skipped")]
        for state in ("pending", "skipped"):
            field(state, some([node.id for node in unstarted if node.state == state], 12))
    waiting = client.needing_a_person(task)
    for other in waiting[:MAX_REFUSALS]:
        show_request(other, named=other.id != task.id)
    if not waiting and (reason := client.waiting_on(task)):
        retry = f" Next try in {duration(max(0, task.wake_at - time.time()))}." if task.wake_at else ""
        field("waiting", reason + retry)
    spend = client.store.spend(task)
    field("spent", f"{spent(spend)}, {duration(spend.seconds)}")
    field("next", Styled(next_command(waiting[0] if waiting else task), bold=True))


def show_request(task: Task, *, named: bool) -> None:
    field("needs you", Styled(f"{task.id}: " * named + (task.waiting_on or ""), "yellow"))
    for key, value in task.request.details.items() if task.request else ():
        field("", f"{key}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}")


def next_command(task: Task) -> str:
    id = task.id
    if request := task.request:
        if request.topic == "chat":
            return f"longrein chat --resume {id}"
        if request.choices or request.topic == "question":
            return f"longrein answer {id} {'|'.join(request.choices) or 'TEXT'}"
        budget = " --budget USD" if request.topic == "budget" else ""
        decide = f"longrein approve {id}{budget} or longrein reject {id}"
        return f"longrein diff {id}; then {decide}" if task.files else decide
    if task.state == "paused":
        return f"longrein resume {id}"
    if not task.ended:
        return f"longrein wait {id}"
    if task.outcome == "delivered" and task.files:
        return f"longrein apply {id}"
    return f"longrein diff {id}" if task.files else f"longrein log {id}"


def _rows(client: Client, task: Task, *, only_if_open: bool = False) -> Iterable[tuple[str | Styled, ...]]:
    """The task, then its descendants as an outline."""
    members = [task] if only_if_open and task.ended else client.store.subtree(task)
    children: dict[str | None, list[Task]] = {}
    for member in members:
        children.setdefault(member.parent, []).append(member)
    pending = [task]
    for _ in range(MAX_TREE):
        if not pending:
            return
        member = pending.pop()
        pending += reversed(children.get(member.id, []))
        note = client.waiting_on(member) or (member.holder and f"claimed by {member.holder}")
        title = f"{member.name}: {member.title}" if member.name not in (None, member.title) else member.title
        title = one_line(title, 60) + f" [{note}]" if note else title
        yield "  " * (member.depth - task.depth) + member.id, standing(member), member.role, ago(member.created), title
    if pending:
        yield "  …", "", "", "", f"{len(members) - MAX_TREE:,} more"


def _speaker(client: Client, task: Task) -> str:
    """The label of a summary. Only one that Longrein wrote is a fact; an agent's is its own word."""
    if task.outcome in ("error", "cancelled"):
        return "why"
    by_longrein = task.purged or client.store.contract(task).role.runner in ("workflow", "command", "approval")
    return "summary" if by_longrein else "agent"


def _check(check: CheckResult) -> Styled:
    before, after = (status.replace("_", " ") if status else "not run" for status in (check.before, check.after))
    remark = " (this shows only that nothing broke)" if before == after == "passed" else ""
    colour = None if not check.after else "green" if check.after == "passed" else "red"
    return Styled(f"{one_line(check.command, 120)}: {before} → {after}{remark}", colour)


def _cut(text: str) -> str:
    short = "\n".join(text[:MAX_TEXT].splitlines()[:8])
    return f"{short} …" if len(short) < len(text.rstrip()) else short
