"""Sets up MCP servers for a test, and finds the processes that a test has left."""

import json
from pathlib import Path

import psutil

from tests.calc import role

SERVER = Path(__file__).with_name("toy_server.py")


def configure(scratch, name, more="", **keys):
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    scratch.write({"config.toml": f"[mcp.{name}]\n{lines}{more}"}, under=scratch.home)


def toy(scratch, fillers=0, verbs="toy.*", more="", **keys):
    """The options for a builder that also holds the toy server's tools."""
    configure(scratch, "toy", command=["python", "-c", SERVER.read_text(), str(fillers)], **keys)
    return role(scratch, f"extends: builder\nverbs: [read, edit, shell, finish, {verbs}]\n{more}")


def running(word):
    """The live processes that have this word on their command line."""
    return [p for p in psutil.process_iter(["cmdline"]) if word in " ".join(p.info["cmdline"] or ())]


def supervisor(scratch, id):
    return psutil.Process(int(scratch.events(id, "claimed")[-1]["holder"].rpartition(":")[2]))
