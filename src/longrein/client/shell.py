"""A person's own shell in a box."""

import asyncio

from longrein.client.client import Client
from longrein.core.contract import Contract
from longrein.environment.box.terminal import attach
from longrein.environment.opening import OpenBox


def look_around(client: Client, contract: Contract, tree: str, command: str | None) -> int:
    """Opens the box that a task with this contract would get. Nothing done in it is kept."""

    async def visit() -> int:
        box = await OpenBox.open(client.places, contract, tree)
        try:
            return await attach(await box.ready(), command)
        finally:
            await box.close()

    return asyncio.run(visit())
