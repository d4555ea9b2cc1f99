"""Prints the seconds that LangGraph takes to run a graph of no-op nodes, checkpointed to SQLite before each step.

Usage: SHAPE SIZE FILE. Compiling the graph is not timed.
"""

import operator
import sys
import time
from itertools import pairwise
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send


class State(TypedDict):
    ran: Annotated[int, operator.add]


def idle(state: State) -> State:
    return {"ran": 1}


def chain(size: int) -> StateGraph:
    graph, names = StateGraph(State), [f"n{number}" for number in range(size)]
    for name in names:
        graph.add_node(name, idle)
    for before, after in pairwise([START, *names, END]):
        graph.add_edge(before, after)
    return graph


def fan_out(size: int) -> StateGraph:
    """With `Send`, which is its documented way to map and reduce."""
    graph = StateGraph(State).add_node("each", idle).add_node("join", lambda _: None)
    graph.add_conditional_edges(START, lambda state: [Send("each", state) for _ in range(size)], ["each"])
    return graph.add_edge("each", "join").add_edge("join", END)


def timed(shape: str, size: int, saver: SqliteSaver) -> float:
    graph = {"chain": chain, "fan-out": fan_out}[shape](size).compile(checkpointer=saver)
    config = {"configurable": {"thread_id": str(time.time())}, "recursion_limit": size + 10}
    began = time.perf_counter()
    assert graph.invoke({"ran": 0}, config, durability="sync") == {"ran": size}
    return time.perf_counter() - began


with SqliteSaver.from_conn_string(sys.argv[3]) as saver:
    timed(sys.argv[1], 2, saver)
    print(timed(sys.argv[1], int(sys.argv[2]), saver))
