"""Runs one command in a box to its end, with bounds on its time and its output."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from longrein.core.errors import Fault
from longrein.core.ports import Box

# Stored output: its start up to this cap, and always its end, where the verdict usually is.
MAX_STORED_BYTES = 8 * 2**20
TAIL_BYTES = 64 * 2**10
# A command that has printed this much is not going to stop.
MAX_PRINTED_BYTES = 512 * 2**20
KILLED = 137


class Ran(NamedTuple):
    exit_code: int
    output: bytes
    dropped: int
    seconds: float
    timed_out: bool
    flooded: bool
    # The limit of the box that it hit, in words.
    limit: str | None = None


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
    except Fault:
        await box.enforce()
        if not box.stopped_at:
            raise
    finally:
        timer.cancel()
    await box.enforce()
    if box.stopped_at:
        exit_code = KILLED
        keep(f"\n[The box was stopped at its limit of {box.stopped_at}.]\n".encode())
    dropped = total - len(head) - len(tail)
    cut = f"\n[{dropped:,} bytes were not kept]\n".encode() if dropped else b""
    return Ran(
        exit_code,
        bytes(head + cut + tail),
        dropped,
        time.monotonic() - began,
        timed_out,
        total > MAX_PRINTED_BYTES,
        box.stopped_at,
    )
