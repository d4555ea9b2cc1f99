"""Runs a script inside the box. It is sent as source, so it imports nothing of Longrein's.

Calls and their results travel as lines of JSON on private copies of standard output and input. All that the script
prints goes to standard error.
"""

# ruff: noqa: E402
from __future__ import annotations

import sys

# Until these imports are done, a file of the project must not stand in for a module of the same name.
PROJECT = [sys.path.pop(0)] if sys.path[0] == "" else []

import ast
import builtins
import json
import keyword
import linecache
import os
import re
import threading
import traceback
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

FILE = "<script>"


class CallFailed(Exception):
    def __init__(self, status: str, text: str) -> None:
        super().__init__(text)
        self.status, self.text = status, text


class Host:
    def __init__(self) -> None:
        self._answers, self._calls = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        self._one_call = threading.Lock()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def receive(self) -> Any:
        return json.loads(self._answers.readline())

    def call(self, verb: str, args: dict[str, Any] | None = None, **more: Any) -> str:
        wanted = {"verb": verb, "arguments": {**(args or {}), **more}}
        line = json.dumps(wanted, default=path_text, ensure_ascii=False, allow_nan=False).encode()
        with self._one_call:
            self._calls.write(line + b"\n")
            self._calls.flush()
            answer = self.receive()
        if answer["status"] != "ok":
            raise CallFailed(answer["status"], answer["text"])
        return str(answer["text"])

    def function(self, verb: str, parameters: list[str]) -> Callable[..., str]:
        def call(*values: Any, **named: Any) -> str:
            if len(values) > len(parameters):
                raise TypeError(f"{verb} takes only: {', '.join(parameters)}")
            return self.call(verb, dict(zip(parameters, values), **named))

        return call


def path_text(value: object) -> str:
    if not isinstance(value, os.PathLike):
        raise TypeError(f"An argument must be JSON or a path, and not {type(value).__name__}")
    return os.fsdecode(value)


def identifier(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return name + "_" * keyword.iskeyword(name)


def names(host: Host, verbs: dict[str, list[str]]) -> dict[str, Any]:
    found: dict[str, Any] = {"CallFailed": CallFailed, "call": host.call}
    for verb, parameters in sorted(verbs.items()):  # A verb comes before a server of the same name.
        server, _, tool = map(identifier, verb.partition("."))
        function = host.function(verb, parameters)
        if tool:
            found[f"{server}__{tool}"] = function
            setattr(found.setdefault(server, SimpleNamespace()), tool, function)
        else:
            found[f"{server}_" if hasattr(builtins, server) else server] = function
    return found


def compiled(code: str, verbs: dict[str, list[str]]) -> Any:
    """`list(x)` stays Python's own, while `list(glob=...)` is the verb."""
    tree = ast.parse(code, FILE)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            name = node.func.id
            node.func.id += "_" * (name in verbs and hasattr(builtins, name) and bool(node.keywords))
    linecache.cache[FILE] = (len(code), None, code.splitlines(True), FILE)
    return compile(tree, FILE, "exec", dont_inherit=True)


def main() -> None:
    host = Host()
    job = host.receive()
    sys.path[:0] = PROJECT
    try:
        # A module of its own, so that `pickle` finds the script's functions.
        script = sys.modules["__main__"] = ModuleType("__main__")
        vars(script).update(names(host, job["verbs"]))
        exec(compiled(job["code"], job["verbs"]), vars(script))
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == FILE]
        lines = [
            *traceback.StackSummary.from_list(frames).format(),
            *traceback.format_exception_only(type(error), error),
        ]
        sys.exit("".join(lines).rstrip())


if __name__ == "__main__":
    main()
