"""Has documents parsed in another process, and survives one that ends it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from longrein.environment.documents import extraction
from longrein.environment.documents.extraction import Passage

MAX_DOCUMENT_BYTES = 50 * 2**20


class Parser:
    def __init__(self, seconds: int = extraction.MAX_SECONDS) -> None:
        self._seconds = seconds
        self._process: subprocess.Popen[bytes] | None = None

    def parse(self, path: Path) -> list[Passage] | str:
        """The passages, or why there are none. An OSError if the file cannot be read."""
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_DOCUMENT_BYTES:
                return f"it is larger than {MAX_DOCUMENT_BYTES // 2**20} MB"
            data = file.read(MAX_DOCUMENT_BYTES)
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", extraction.__file__, str(self._seconds)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError, msgspec.DecodeError):
            process.stdin.writelines([f"{path.suffix.lower()} {len(data)}\n".encode(), data])
            process.stdin.flush()
            found: list[Passage] | str = msgspec.json.decode(process.stdout.readline(), type=list[Passage] | str)
            return found
        self.close()
        too_slow = process.returncode == -signal.SIGALRM
        return f"parsing it took more than {self._seconds} s" if too_slow else "it crashed the parser"

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()
