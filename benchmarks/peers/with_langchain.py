"""One streamed run of a LangChain agent with a tool that reads a file, checkpointed to the SQLite file named."""

import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver


def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
    agent = create_agent(ChatOpenAI(model="scripted", streaming=True), [read], checkpointer=saver)
    config = {"configurable": {"thread_id": "1"}, "recursion_limit": 100_000}
    agent.invoke({"messages": [("user", "Do the task")]}, config, durability="sync")
