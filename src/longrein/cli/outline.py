"""Draws a workflow before it runs: each node beneath those that it depends on, with its reach."""

from typing import Any

from longrein.cli.output import Styled, say, say_json
from longrein.cli.screens import show_reach
from longrein.client import Client
from longrein.client.submitting import workflows
from longrein.core.contract import Contract
from longrein.core.text import counted, one_line, some

MAX_DRAWN, MAX_INDENT = 200, 12
FLOW = ("command", "expect", "approval", "when", "for_each", "on_failure", "max_attempts", "timeout_s", "optional")
REACH = ("can read", "can write", "network", "secrets", "can start", "unattended", "but can see")


def show_preview(client: Client, contract: Contract, as_json: bool) -> None:
    listed, nodes = client.reach(contract), workflows.outline(contract)
    if as_json:
        say_json(listed | {"nodes": nodes} if nodes else listed)
        return
    show_reach(listed)
    for node in nodes[:MAX_DRAWN]:
        _draw(node)
    if nodes[MAX_DRAWN:]:
        say(f"… and {counted(len(nodes) - MAX_DRAWN, 'more node')}; --json has them all.")


def _draw(node: dict[str, Any]) -> None:
    indent = "  " * min(node["level"], MAX_INDENT)
    after = f"  ← {some(node['depends_on'])}" if node["depends_on"] else ""
    title = f"  {one_line(node['title'], 60)}" if "title" in node else ""
    say(f"\n{indent}● ", Styled(node["id"], bold=True), f"  {node['kind']}{title}", Styled(after, "cyan"))
    flow = [f"{key}: {one_line(str(node[key]), 100)}" for key in FLOW if key in node]
    granted = [f"{key}: {some(node['reach'][key], 12)}" for key in REACH if node["reach"].get(key)]
    verbs = [f"verbs: {some(node['reach']['verbs'], 20)}"] if node["reach"] else []
    for line in filter(None, (" · ".join(flow), " · ".join(granted), *verbs)):
        say(f"{indent}  ", Styled(line, dim=True))
