"""The least that speaks the Agent Client Protocol. It uses no model, and says what it found in its folder."""

import json
import os
import pathlib
import subprocess
import sys


def send(to, **message):
    print(json.dumps({"jsonrpc": "2.0", **message}), file=to, flush=True)


def finish(server, summary):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    tools = subprocess.Popen([server["command"], *server["args"]], **pipes)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "small", "version": "1"}}
    send(tools.stdin, id=1, method="initialize", params=hello)
    tools.stdout.readline()
    send(tools.stdin, method="notifications/initialized")
    arguments = {"outcome": "gave_up", "summary": summary}
    send(tools.stdin, id=2, method="tools/call", params={"name": "finish", "arguments": arguments})
    tools.stdout.readline()


for request in map(json.loads, sys.stdin):
    match request["method"]:
        case "initialize":
            send(sys.stdout, id=request["id"], result={"protocolVersion": 1})
        case "session/new":
            (server,) = request["params"]["mcpServers"]
            send(sys.stdout, id=request["id"], result={"sessionId": "only"})
        case "session/prompt":
            login = pathlib.Path(sys.argv[-1], "login.json")
            size = len(login.read_text()) if login.exists() else None
            finish(server, f"login: {size}, gateway: {'OPENAI_BASE_URL' in os.environ}")
            send(sys.stdout, id=request["id"], result={"stopReason": "end_turn"})
