"""Lays out a graph from left to right, for drawing."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT, GAP_X, GAP_Y, MARGIN = 164, 72, 36, 16, 4
# Nodes that no edge joins are set in rows of this many.
ROW = 4


class Node(NamedTuple):
    id: str
    kind: str
    title: str
    status: str
    task: str | None
    after: tuple[str, ...] = ()


class Placed(NamedTuple):
    node: Node
    x: float
    y: float


class Drawing(NamedTuple):
    nodes: list[Placed]
    # SVG paths.
    edges: list[str]
    width: float
    height: float
    node_size: tuple[int, int] = (WIDTH, HEIGHT)


def draw(nodes: Sequence[Node]) -> Drawing:
    places = _layered(nodes) if any(node.after for node in nodes) else _in_rows(nodes)
    at = {id: (MARGIN + x * (WIDTH + GAP_X), MARGIN + y * (HEIGHT + GAP_Y)) for id, (x, y) in places.items()}
    edges = [_edge(*at[earlier], *at[node.id]) for node in nodes for earlier in node.after if earlier in at]
    width, height = (max((place[axis] for place in at.values()), default=0) + MARGIN for axis in (0, 1))
    return Drawing([Placed(node, *at[node.id]) for node in nodes], edges, width + WIDTH, height + HEIGHT + GAP_Y / 2)


def _in_rows(nodes: Sequence[Node]) -> dict[str, tuple[int, float]]:
    return {node.id: (number % ROW, number // ROW) for number, node in enumerate(nodes)}


def _layered(nodes: Sequence[Node]) -> dict[str, tuple[int, float]]:
    """Each node stands one column after the last that it waits for, and near the height of those."""
    columns: list[list[Node]] = []
    left = {node.id: node for node in nodes}
    while left:
        columns.append([node for node in left.values() if left.keys().isdisjoint(node.after)] or list(left.values()))
        for node in columns[-1]:
            del left[node.id]
    tallest, places = max(map(len, columns)), dict[str, tuple[int, float]]()
    for x, column in enumerate(columns):
        column.sort(key=lambda node: statistics.fmean([places[id][1] for id in node.after if id in places] or [0]))
        places |= {node.id: (x, y + (tallest - len(column)) / 2) for y, node in enumerate(column)}
    return places


def _edge(x1: float, y1: float, x2: float, y2: float) -> str:
    """One that skips a column runs in the gap beneath the row where it starts, so that no node hides it."""
    x1, y1, y2, bend = x1 + WIDTH, y1 + HEIGHT / 2, y2 + HEIGHT / 2, GAP_X / 2
    if x2 - x1 <= GAP_X:
        return f"M{x1} {y1}C{x1 + bend} {y1} {x2 - bend} {y2} {x2 - 2} {y2}"
    lane = y1 + (HEIGHT + GAP_Y) / 2
    down = f"M{x1} {y1}C{x1 + bend} {y1} {x1 + bend} {lane} {x1 + GAP_X} {lane}"
    return f"{down}H{x2 - GAP_X}C{x2 - bend} {lane} {x2 - bend - 8} {y2} {x2 - 2} {y2}"
