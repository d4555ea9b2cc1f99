"""One streamed run of the OpenAI Agents SDK with a tool that reads a file. It stores nothing."""

import asyncio
from pathlib import Path

from agents import Agent, Runner, function_tool, set_tracing_disabled


@function_tool
def read(path: str) -> str:
    """Read a file."""
    return Path(path).read_text()


async def main() -> None:
    set_tracing_disabled(True)
    run = Runner.run_streamed(Agent(name="agent", model="scripted", tools=[read]), "Do the task", max_turns=100_000)
    async for _ in run.stream_events():
        pass


asyncio.run(main())
