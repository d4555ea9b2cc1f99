"""The first process of every box: runs commands and touches files for the host, and exits when the host lets go.

It is sent as source to whatever Python the box has, so it imports nothing of Longrein's. Requests arrive on standard
input as marshalled tuples. Answers leave as plain frames, because the host must never unmarshal what a box wrote.
"""

from __future__ import annotations

import ctypes
import itertools
import marshal
import os
import select
import stat
import sys

TYPE_CHECKING = False  # Importing `typing` would double the time to start.
if TYPE_CHECKING:
    import signal
    from typing import Any
else:
    import _signal as signal  # The same without `enum`, which every waiting box would hold in memory.

# The first four are about a job, and the rest about a connection to one of the ports that the host listens on.
OUTPUT, ERRORS, DONE, FAILED, ACCEPTED, RECEIVED, SENT, CLOSED = range(8)
CHUNK = 1 << 16
# A pipe holds at most 1 MB, so this many reads take all that a command wrote before it exited.
DRAIN_READS = 16
PR_SET_DUMPABLE = 4
SPAWN_SETSIGDEF, SPAWN_SETSID = 4, 0x400 if sys.platform == "darwin" else 0x80
# Chunks of one connection that may be under way in each direction, so that a slow reader holds up only its own.
WINDOW = 8
# `select` takes no descriptor above 1023. The host refuses connections well before this many, so a burst only waits.
MAX_CONNECTIONS = 768

libc = ctypes.CDLL(None)
# Room for any of the C library's structures that only it looks into. The largest has 336 bytes.
Opaque = ctypes.c_uint64 * 128


def launch(argv: list[str], env: dict[str, str], streams: tuple[int, int, int]) -> int:
    """Starts a program in a session of its own.

    Portable builds of Python lack that in `os.posix_spawn`, `fork` takes twice the time, and `subprocess` 2 MB a box.
    """
    arguments, variables = c_strings(argv), c_strings([f"{name}={value}" for name, value in env.items()])
    actions, attributes, defaults, pid = Opaque(), Opaque(), Opaque(), ctypes.c_int()
    libc.posix_spawn_file_actions_init(actions)
    for number, fd in enumerate(streams):
        libc.posix_spawn_file_actions_adddup2(actions, fd, number)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
        libc.sigaddset(defaults, number)
    libc.posix_spawnattr_init(attributes)
    libc.posix_spawnattr_setsigdefault(attributes, defaults)
    libc.posix_spawnattr_setflags(attributes, SPAWN_SETSID | SPAWN_SETSIGDEF)
    error = libc.posix_spawnp(ctypes.byref(pid), arguments[0], actions, attributes, arguments, variables)
    libc.posix_spawn_file_actions_destroy(actions)
    libc.posix_spawnattr_destroy(attributes)
    if error:
        raise OSError(error, os.strerror(error))
    return pid.value


def c_strings(texts: list[str]) -> ctypes.Array[ctypes.c_char_p]:
    if "\0" in "".join(texts):
        raise ValueError("embedded null byte")
    return (ctypes.c_char_p * (len(texts) + 1))(*map(os.fsencode, texts))


class Connection:
    def __init__(self, id: int, socket: Any) -> None:
        self.id, self.socket, self.credit, self.reading = id, socket, WINDOW, True
        self.unsent: list[bytes] = []

    def fileno(self) -> int:
        return int(self.socket.fileno())


class Executor:
    def __init__(self) -> None:
        self.folder = os.getcwd()
        self.requests = bytearray()
        self.jobs: dict[int, int] = {}  # By process id.
        self.outputs: dict[int, tuple[int, int]] = {}  # The job and kind of each pipe. Job 0 is thrown away.
        self.inputs: dict[int, int] = {}  # By job.
        self.unsent: dict[int, list[bytes]] = {}  # By pipe.
        self.listeners: dict[int, Any] = {}  # By descriptor.
        self.connections: dict[int, Connection] = {}
        self.connection_ids = itertools.count(1)

    def serve(self) -> None:
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        self.send(0, DONE)
        while True:
            sources: list[Any] = [0, woken, *self.outputs]
            sources += self.listeners if len(self.connections) < MAX_CONNECTIONS else ()
            sources += (each for each in self.connections.values() if each.reading and each.credit)
            sinks: list[Any] = [*self.unsent, *(each for each in self.connections.values() if each.unsent)]
            readable, writable, _ = select.select(sources, sinks, [])
            for sink in writable:
                (self.flush if isinstance(sink, Connection) else self.feed)(sink)
            for source in readable:
                if source in self.outputs:
                    self.forward(source)
                elif source in self.listeners:
                    self.accept(self.listeners[source])
                elif isinstance(source, Connection) and source.id in self.connections:
                    self.relay(source)
            if woken in readable:
                os.read(woken, CHUNK)
                self.reap()
            if 0 in readable and not self.receive():
                return

    def send(self, job: int, kind: int, data: bytes = b"") -> None:
        frame = memoryview(job.to_bytes(4, "big") + bytes([kind]) + len(data).to_bytes(4, "big") + data)
        while frame:
            frame = frame[os.write(1, frame) :]

    def receive(self) -> bool:
        data = os.read(0, CHUNK)
        self.requests += data
        while len(self.requests) >= (end := 4 + int.from_bytes(self.requests[:4], "big")):
            name, job, *arguments = marshal.loads(self.requests[4:end])
            del self.requests[:end]
            try:
                getattr(self, name)(job, *arguments)
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", None) or error
                self.send(job, FAILED, f"{getattr(error, 'errno', None) or 0} {reason}".encode())
        return bool(data)

    def spawn(self, job: int, argv: list[str], env: dict[str, str], separate_errors: bool) -> None:
        os.makedirs(self.folder, exist_ok=True)  # A command may have moved it.
        os.chdir(self.folder)
        stdin, feeder = os.pipe()
        pipes = [os.pipe() for _ in range(1 + separate_errors)]
        self.inputs[job] = feeder
        os.set_blocking(feeder, False)
        for kind, (source, _) in enumerate(pipes):
            os.set_blocking(source, False)
            self.outputs[source] = (job, kind)
        try:
            self.jobs[launch(argv, {**os.environ, **env}, (stdin, pipes[0][1], pipes[-1][1]))] = job
        except (OSError, ValueError):
            self.close_input(job)
            raise
        finally:
            for fd in (stdin, *(sink for _, sink in pipes)):
                os.close(fd)

    def input(self, job: int, data: bytes) -> None:
        if job in self.inputs:
            self.unsent.setdefault(self.inputs[job], []).append(data)

    def kill(self, job: int) -> None:
        for pid in [pid for pid, other in self.jobs.items() if other == job]:
            os.killpg(pid, signal.SIGKILL)
            # Programs such as `timeout` make a group of their own, in the same session.
            for name in filter(str.isdigit, os.listdir("/proc") if os.path.isdir("/proc") else ()):
                try:
                    if os.getsid(int(name)) == pid:
                        os.kill(int(name), signal.SIGKILL)
                except OSError:
                    continue

    def read(self, job: int, path: str, limit: int) -> None:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ValueError("Not a regular file")
            self.send(job, DONE, file.read(limit))

    def write(self, job: int, path: str, data: bytes, mode: int | None) -> None:
        if mode is not None and os.path.lexists(path):
            if stat.S_ISDIR(os.lstat(path).st_mode):
                import shutil

                os.chmod(path, 0o700)
                shutil.rmtree(path)
            else:
                os.unlink(path)
        if mode != 0:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            if stat.S_ISLNK(mode or 0):
                os.symlink(data, path)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NONBLOCK
                with open(os.open(path, flags, stat.S_IMODE(mode or 0o666)), "wb") as file:
                    file.write(data)
        self.send(job, DONE)

    def export(self, _: int, env: dict[str, str]) -> None:
        os.environ.update(env)

    def listen(self, job: int, port: int) -> None:
        import socket

        listener = socket.create_server(("127.0.0.1", port), backlog=1024)
        listener.setblocking(False)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.listeners[listener.fileno()] = listener
        self.send(job, DONE, b"%d" % listener.getsockname()[1])

    def accept(self, listener: Any) -> None:
        try:
            connection = Connection(next(self.connection_ids), listener.accept()[0])
        except OSError:
            return
        connection.socket.setblocking(False)
        self.connections[connection.id] = connection
        self.send(connection.id, ACCEPTED, b"%d" % listener.getsockname()[1])

    def relay(self, connection: Connection) -> None:
        try:
            data = connection.socket.recv(CHUNK)
        except OSError:
            self.hang_up(connection.id)
            return
        connection.credit, connection.reading = connection.credit - 1, bool(data)
        self.send(connection.id, RECEIVED, data)

    def taken(self, id: int) -> None:
        if id in self.connections:
            self.connections[id].credit += 1

    def transmit(self, id: int, data: bytes) -> None:
        if id in self.connections:
            self.connections[id].unsent.append(data)

    def flush(self, connection: Connection) -> None:
        data = connection.unsent[0]
        try:
            rest = data[connection.socket.send(data) :] if data else connection.socket.shutdown(1)
        except OSError:
            self.hang_up(connection.id)
            return
        connection.unsent[:1] = [rest] if rest else []
        if not rest:
            self.send(connection.id, SENT)

    def hang_up(self, id: int) -> None:
        if id in self.connections:
            self.connections.pop(id).socket.close()
            self.send(id, CLOSED)

    def feed(self, fd: int) -> None:
        queue = self.unsent[fd]
        try:
            rest = queue[0][os.write(fd, queue[0]) :] if queue[0] else None
        except BrokenPipeError:
            rest = None
        if rest is None:
            self.close_input(next(job for job, other in self.inputs.items() if other == fd))
            return
        queue[:1] = [rest] if rest else []
        if not queue:
            del self.unsent[fd]

    def close_input(self, job: int) -> None:
        if job in self.inputs:
            self.unsent.pop(self.inputs[job], None)
            os.close(self.inputs.pop(job))

    def forward(self, fd: int) -> bool:
        try:
            data = os.read(fd, CHUNK)
        except BlockingIOError:
            return False
        job, kind = self.outputs[fd]
        if not data:
            del self.outputs[fd]
            os.close(fd)
        elif job:
            self.send(job, kind, data)
        return bool(data)

    def reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if job := self.jobs.pop(pid, 0):
                self.finish(job, 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))

    def finish(self, job: int, code: int) -> None:
        """A background child may hold the pipes open for ever, so the exit ends the job, not the end of output."""
        for fd in [fd for fd, (other, _) in self.outputs.items() if other == job]:
            if all(self.forward(fd) for _ in range(DRAIN_READS)) or fd in self.outputs:
                self.outputs[fd] = (0, OUTPUT)
        self.close_input(job)
        self.send(job, DONE, b"%d" % code)


if __name__ == "__main__":
    if sys.platform == "linux":
        # Commands run as the same user. Without this they could write to our memory, and so forge exit codes.
        libc.prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    os.umask(0o022)
    Executor().serve()
    os._exit(0)
