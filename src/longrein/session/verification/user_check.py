"""Runs a check that a package adds, written `@NAME ARGUMENT…`, in the same fresh box as any other."""

import asyncio
import posixpath
import time
from collections.abc import Awaitable, Callable

from longrein.core.contract import Contract
from longrein.core.errors import Fault, StoreFault
from longrein.environment.box import commands
from longrein.environment.opening import OpenBox
from longrein.settings import extensions

MAX_FILE_BYTES = 32 * 2**20


class Candidate:
    """The tree to be checked, in its box. Paths and commands start at the top of the project."""

    def __init__(self, box: OpenBox, contract: Contract) -> None:
        self._box, self._root, self._timeout_s = box, contract.snapshot.root, contract.settings.check_timeout_s

    async def read(self, path: str) -> bytes:
        data = await (await self._box.ready()).read(posixpath.join(self._root, path), MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise OSError(f"{path} is larger than {MAX_FILE_BYTES // 2**20} MB")
        return data

    async def run(self, *argv: str) -> commands.Ran:
        return await self._box.run([*commands.shell('cd "$0" && exec "$@"'), self._root, *argv], self._timeout_s)


async def run(box: OpenBox, contract: Contract, command: str) -> commands.Ran:
    """Only None is a pass. Anything else that the function returns, or raises, is the reason for a failure."""
    name, arguments = extensions.check(command)
    function: Callable[..., Awaitable[str | None]] = extensions.load("check", name)
    began, limit = time.monotonic(), asyncio.timeout(contract.settings.check_timeout_s)
    try:
        async with limit:
            objection = await function(Candidate(box, contract), *arguments)
    except Fault, StoreFault:
        raise
    except Exception as error:
        objection = f"{type(error).__name__}: {error}"
    output = b"" if objection is None else str(objection).encode(errors="replace")
    return commands.Ran(int(objection is not None), output, 0, time.monotonic() - began, limit.expired(), False)
