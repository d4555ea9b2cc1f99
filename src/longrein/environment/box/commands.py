"""Runs one command in a box to its end, with bounds on its time and its output."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from longrein.core.ports import Box

# Stored output: its start up to this cap, and always its end, where the verdict usually is.
MAX_STORED_BYTES = 8 * 2**20
TAIL_BYTES = 64 * 2**10
# A command that has printed this much is not going to stop.
MAX_PRINTED_BYTES = 512 * 2**20


class Ran(NamedTuple):
    exit_code: int
    output: bytes
    dropped: int
    seconds: float
    timed_out: bool
    flooded: bool


def shell(command: str) -> list[str]:
    return ["bash", "-c", command]


async def run(
    box: Box, argv: Sequence[str], timeout_s: float, *, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> Ran:
    head, tail, total, timed_out = bytearray(), bytearray(), 0, False

    def keep(data: bytes) -> None:
        nonlocal total
        room = MAX_STORED_BYTES - TAIL_BYTES - len(head)
        head.extend(data[:room])
        tail.extend(data[room:])
        del tail[:-TAIL_BYTES]
        if total <= MAX_PRINTED_BYTES < total + len(data):
            process.kill()
        total += len(data)

    def expire() -> None:
        nonlocal timed_out
        timed_out = True
        process.kill()

    began = time.monotonic()
    process = box.spawn(argv, keep, env=env)
    if stdin:
        process.write(stdin)
    process.write(b"")
    timer = asyncio.get_running_loop().call_later(timeout_s, expire)
    try:
        exit_code = await process.wait()
    except asyncio.CancelledError:
        process.kill()
        raise
    finally:
        timer.cancel()
    dropped = total - len(head) - len(tail)
    cut = f"\n[{dropped:,} bytes were not kept]\n".encode() if dropped else b""
    return Ran(
        exit_code, bytes(head + cut + tail), dropped, time.monotonic() - began, timed_out, total > MAX_PRINTED_BYTES
    )
