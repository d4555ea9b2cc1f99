"""The host's end of a box: starts the command that leads to an executor, and speaks to it."""

import asyncio
import itertools
import marshal
import os
import socket
import struct
import subprocess
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

from longrein.core.errors import Fault
from longrein.core.ports import Stream
from longrein.environment.box import executor
from longrein.environment.box.tunnel import Tunnel

START_TIMEOUT_S = 60
CLOSE_TIMEOUT_S = 5
MAX_FRAME_BYTES = 64 * 2**20
MAX_SAID_BYTES = 2000
CANNOT_RUN = 127
# By default Linux hands out only ports below this, so a server that asks for any port never gets one of ours.
FIRST_OWN_PORT = 61000
_HEADER = struct.Struct(">IBI")

Sink = Callable[[bytes], None]


@cache
def executor_command(python: str, *, known_good: bool = False) -> list[str]:
    """A Python that is `known_good` says that the box is up at once, and loads the executor while the model thinks."""
    greeting = f"import posix, sys; posix.write(1, {_HEADER.pack(0, executor.DONE, 0)!r}); exec(sys.argv.pop())"
    return [python, "-I", "-S", "-c", *[greeting] * known_good, Path(executor.__file__).read_text()]


class Job:
    def __init__(self, box: LinkedBox, id: int, sinks: Sequence[Sink]) -> None:
        self._box, self.id, self.sinks = box, id, sinks
        self.answer: asyncio.Future[bytes | Exception] = asyncio.get_running_loop().create_future()

    def write(self, data: bytes) -> None:
        self._box.send("input", self.id, data)

    def kill(self) -> None:
        self._box.send("kill", self.id)

    async def result(self) -> bytes:
        answer = await asyncio.shield(self.answer)
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def wait(self) -> int:
        try:
            return int(await self.result())
        except OSError as error:
            self.sinks[-1](f"The command cannot start: {error.strerror}\n".encode())
            return CANNOT_RUN


class LinkedBox(asyncio.Protocol):
    def __init__(self, kind: str, python: str, limits: tuple[str, ...], versions: dict[str, str]) -> None:
        self.kind, self.python, self.limits, self.versions = kind, python, limits, versions
        self._ids = itertools.count()
        self._jobs: dict[int, Job] = {}
        self._buffer = bytearray()
        self._lost, self._said = False, ""
        self._tunnel = Tunnel(self.send)

    async def start(self, argv: Sequence[str], *, env: Mapping[str, str], fds: Sequence[int] = ()) -> None:
        """Runs `argv`, which must end in the executor. A Fault has whatever it printed instead of starting."""
        ours, theirs = socket.socketpair()
        ready, line = self._job(()), theirs.fileno()
        errors = self._errors = tempfile.TemporaryFile()  # noqa: SIM115  It is read if the box stops, and goes with it.
        with theirs:
            try:
                self._process = subprocess.Popen(argv, stdin=line, stdout=line, stderr=errors, env=env, pass_fds=fds)
            except OSError as error:
                ours.close()
                errors.close()
                raise Fault(f"{argv[0]}: {error.strerror}") from None
            theirs.close()
            self._transport, _ = await asyncio.get_running_loop().create_connection(lambda: self, sock=ours)
            try:
                await asyncio.wait_for(ready.result(), START_TIMEOUT_S)
            except BaseException as error:
                await self.close()
                if not isinstance(error, Fault | TimeoutError):
                    raise
                raise Fault(self._said or f"{argv[0]} exited with {self._process.returncode}") from None

    def spawn(
        self,
        argv: Sequence[str],
        on_output: Sink,
        *,
        on_errors: Sink | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Job:
        job = self._job((on_output, on_errors) if on_errors else (on_output,))
        self.send("spawn", job.id, list(argv), dict(env or {}), on_errors is not None)
        return job

    async def read(self, path: str, limit: int) -> bytes:
        return await self._request("read", path, limit)

    async def write(self, path: str, data: bytes, mode: int | None = None) -> None:
        await self._request("write", path, data, mode)

    def export(self, env: Mapping[str, str]) -> None:
        self.send("export", 0, dict(env))

    async def listen(self, port: int, serve: Callable[[Stream], Awaitable[None]]) -> int:
        port = int(await self._request("listen", port or self._own_port()))
        self._tunnel.servers[port] = serve
        return port

    def _own_port(self) -> int:
        return next(port for port in itertools.count(FIRST_OWN_PORT) if port not in self._tunnel.servers)

    async def close(self) -> None:
        # The executor exits at the end of its input, and the kernel then ends every other process of the box.
        self._transport.abort()
        await asyncio.sleep(0)
        await self._tunnel.closed()
        await asyncio.to_thread(self._reap)

    def send(self, *request: object) -> None:
        if not self._transport.is_closing():
            data = marshal.dumps(request, 4)  # type: ignore[arg-type]
            self._transport.write(len(data).to_bytes(4, "big") + data)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        while len(self._buffer) >= _HEADER.size:
            id, kind, size = _HEADER.unpack_from(self._buffer)
            if size > MAX_FRAME_BYTES:
                self._transport.abort()
            if len(self._buffer) < (end := _HEADER.size + size):
                return
            payload = bytes(self._buffer[_HEADER.size : end])
            del self._buffer[:end]
            if kind >= executor.ACCEPTED:
                self._tunnel.deliver(id, kind, payload)
            elif job := self._jobs.get(id):
                self._deliver(job, kind, payload)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lost = True
        with self._errors as errors:
            self._said = os.pread(errors.fileno(), MAX_SAID_BYTES, 0).decode(errors="replace").strip()
        self._tunnel.close()
        while self._jobs:
            self._jobs.popitem()[1].answer.set_result(self._stopped())

    def _stopped(self) -> Fault:
        return Fault(" ".join(["The box stopped.", *self._said.splitlines()[-1:]]))

    def _deliver(self, job: Job, kind: int, payload: bytes) -> None:
        if kind < len(job.sinks):
            job.sinks[kind](payload)
            return
        del self._jobs[job.id]
        if kind == executor.DONE:
            job.answer.set_result(payload)
        else:
            number, _, reason = payload.decode(errors="replace").partition(" ")
            job.answer.set_result(OSError(int(number), reason))

    def _job(self, sinks: Sequence[Sink]) -> Job:
        if self._lost:
            raise self._stopped()
        job = Job(self, next(self._ids), sinks)
        self._jobs[job.id] = job
        return job

    async def _request(self, name: str, *arguments: object) -> bytes:
        job = self._job(())
        self.send(name, job.id, *arguments)
        return await job.result()

    def _reap(self) -> None:
        try:
            self._process.wait(CLOSE_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
