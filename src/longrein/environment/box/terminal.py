"""Lends the user's terminal to a shell in a box. The box gets a terminal of its own, never the real one."""

import asyncio
import os
import shutil
import sys
import termios
import threading
import tty
from contextlib import ExitStack, suppress
from typing import BinaryIO

from longrein.core.ports import Box, Process

_IN_A_PTY = "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))"
PROMPT = r"(box) \w \$ "


async def attach(box: Box, command: str | None = None) -> int:
    """Runs `command`, or else a shell, on this process's input and output. Returns its exit code."""
    argv, env = ["bash", *(["-c", command] if command else [])], {}
    with ExitStack() as stack:
        if sys.stdin.isatty() and sys.stdout.isatty():
            columns, rows = shutil.get_terminal_size()
            sized = f"stty cols {columns} rows {rows}; export PS1='{PROMPT}'; {command or 'exec bash --norc'}"
            argv, env = [box.python, "-I", "-c", _IN_A_PTY, "bash", "-c", sized], {"TERM": "xterm"}
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0)
        process = box.spawn(
            argv,
            lambda data: _show(sys.stdout.buffer, data),
            on_errors=lambda data: _show(sys.stderr.buffer, data),
            env=env,
        )
        threading.Thread(target=_relay_input, args=(asyncio.get_running_loop(), process), daemon=True).start()
        return await process.wait()


def _show(stream: BinaryIO, data: bytes) -> None:
    stream.write(data)
    stream.flush()


def _relay_input(loop: asyncio.AbstractEventLoop, process: Process) -> None:
    with suppress(RuntimeError, OSError):  # The loop has closed, or there is no input.
        while data := os.read(0, 65536):
            loop.call_soon_threadsafe(process.write, data)
        loop.call_soon_threadsafe(process.write, b"")
