"""One streamed run of a LangChain agent with a tool that reads a file, checkpointed to the SQLite file named."""

import sys
from pathlib import Path
from typing import Annotated

from langchain.agents import AgentState, create_agent
from langchain_openai import ChatOpenAI
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.message import _messages_delta_reducer


class State(AgentState):
    """LangChain at its leanest. By default every checkpoint holds the whole conversation again."""

    messages: Annotated[list, DeltaChannel(_messages_delta_reducer, snapshot_frequency=100_000)]


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    agent = create_agent(ChatOpenAI(model="scripted", streaming=True), [read], state_schema=State, checkpointer=saver)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 100_000}
    agent.invoke({"messages": [("user", "Do the task")]}, config, durability="sync")
