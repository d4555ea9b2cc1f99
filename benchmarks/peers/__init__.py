"""Runs the peers that `bin/bench` installed: each with an empty environment and a dummy key."""

import json
import subprocess
from pathlib import Path

from benchmarks.harness import TOOLS
from longrein.testing import Call, Scratch, call

PEERS = TOOLS / "peers"
_CODEX_CONFIG = """\
model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "workspace-write"
approval_policy = "never"
check_for_update_on_startup = false
analytics = {{enabled = false}}
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def codex(scratch: Scratch, home: str = "codex") -> subprocess.Popen[bytes]:
    """Starts `codex exec` with its sandbox on. The native program is run directly, sparing it Node's start."""
    folder = scratch.home.parent / home
    scratch.write({"config.toml": _CODEX_CONFIG.format(url=scratch.model.url)}, under=folder)
    argv = [next(PEERS.glob("node_modules/@openai/codex-*/vendor/*/bin/codex")), "exec", "Do the task"]
    env = _environment(scratch) | {"CODEX_HOME": str(folder)}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(argv, cwd=scratch.repo, env=env, **quiet)


def codex_shell(command: str) -> Call:
    """Without a login shell, which is Codex's quickest way, and what Longrein does."""
    return call("exec_command", cmd=command, login=False)


def opencode(scratch: Scratch) -> None:
    """Runs `opencode run` to its end, with its own prompt and tools."""
    options = {"baseURL": f"{scratch.model.url}/v1", "apiKey": scratch.model.key}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"any": {}}}
    config = {"provider": {"scripted": provider}, "model": "scripted/any", "small_model": "scripted/any"}
    env = _environment(scratch) | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)}
    env |= {f"OPENCODE_DISABLE_{part}": "1" for part in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS")}
    argv = [PEERS / "node_modules/.bin/opencode", "run", "Do the task"]
    subprocess.run(argv, cwd=scratch.repo, env=env, input=b"", capture_output=True, check=True)


def python(scratch: Scratch, script: str, *args: object) -> str:
    """What a script of this folder prints, when it is run among the peers' packages."""
    argv = [PEERS / "venv/bin/python", Path(__file__).with_name(f"{script}.py"), *map(str, args)]
    return subprocess.check_output(argv, cwd=scratch.repo, env=_environment(scratch), text=True)


def _environment(scratch: Scratch) -> dict[str, str]:
    names = ("HOME", "OPENAI_API_KEY", "OPENAI_BASE_URL")
    return {"PATH": "/usr/local/bin:/usr/bin:/bin", **{name: scratch.env[name] for name in names}}
