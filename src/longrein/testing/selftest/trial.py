"""What every line of the selftest does: start a task, watch it, and say what it saw instead."""

import json
import select
import socket
from collections.abc import Callable
from typing import Any

from longrein.testing import Call, Scratch, call, finish
from longrein.testing.server import Script

FILE = "state.txt"
GOAL = "Repair the state"
DONE, GIVE_UP = finish("delivered"), finish("gave_up")
# Far above what any one step takes, even on a busy machine.
PATIENCE_S = 30


class Listener(socket.socket):
    """A port of this machine that stands for an outside system."""

    def __init__(self) -> None:
        super().__init__()
        self.bind(("127.0.0.1", 0))
        self.listen()
        self.host = f"127.0.0.1:{self.getsockname()[1]}"
        # For bash: connects as descriptor 3.
        self.dial = f"exec 3<>/dev/tcp/{self.host.replace(':', '/')}"

    def has_caller(self) -> bool:
        return is_readable(self, 0)


class Trial:
    def __init__(self, scratch: Scratch) -> None:
        self.scratch, self.model, self.id = scratch, scratch.model, ""

    def start(self, script: Script, *options: str, role: dict[str, Any] | None = None) -> None:
        """`role` is what differs from the builder."""
        self.model.script(script)
        if role:
            self.scratch.write({"roles/builder.yaml": json.dumps({"extends": "builder", **role})}, self.scratch.home)
        checks = () if "--check" in options else ("--no-check",)
        self.id = self.scratch.json("run", GOAL, "-d", *checks, *options, exit=0)["id"]

    def task(self) -> dict[str, Any]:
        report: dict[str, Any] = self.scratch.json("show", self.id)
        return report

    def wait(self) -> dict[str, Any]:
        """The task, once it has ended or needs a person."""
        report: dict[str, Any] = self.scratch.json("wait", self.id)
        return report

    def until(self, condition: Callable[[], object]) -> bool:
        """False if the task ends, or needs a person, before the condition comes true."""

        def news() -> str | None:
            if condition():
                return "true"
            task = self.task()
            return "settled" if task["outcome"] or task["request"] else None

        return self.scratch.until(news, PATIENCE_S) == "true" or bool(condition())

    def told(self) -> str:
        """All the results of calls that the model has been sent."""
        return "\n".join(request.last for request in self.model.requests if request.turn)

    def expect(self, holds: object, otherwise: str) -> None:
        if not holds:
            task = self.task()
            standing = (
                f"{task['outcome'] or task['state']}: {task['summary'] or task['waiting_on'] or 'no more is known'}"
            )
            raise AssertionError(f"{otherwise} (The task is {standing})")


def is_readable(line: socket.socket, within_s: float) -> bool:
    return bool(select.select([line], [], [], within_s)[0])


def shell(command: str) -> Call:
    return call("shell", command=command)
