"""Asks several questions about a project at once, from asyncio.

python side_by_side.py "Where is add defined?" "What is tested?"
"""

import asyncio
import sys

from longrein import AsyncClient


async def ask(client: AsyncClient, question: str) -> None:
    task = await client.submit(question, role="researcher")
    task = await client.wait(task.id, timeout_s=600)
    print(f"{question} {task.result or task.summary}")


async def main() -> None:
    async with AsyncClient() as client:
        await asyncio.gather(*(ask(client, question) for question in sys.argv[1:]))


asyncio.run(main())
