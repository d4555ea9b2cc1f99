"""A real model on a real llama.cpp server. It is far too small to code, so what it tests is honest failure."""

import shutil
import socket
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

from tests.calc import CHECK, role

pytestmark = [pytest.mark.opt_in, pytest.mark.timeout(900)]
TOOLS = Path(__file__).parents[2] / ".tools"
SETTINGS = """
[providers.local]
api = "{api}"
base_url = "{url}"
[models."local/smol"]
context_tokens = 8192
output_tokens = 60
"""


@pytest.fixture(scope="module")
def llama():
    weights, program = TOOLS / "smol.gguf", shutil.which("llama-server") or TOOLS / "llama/bin/llama-server"
    if not Path(program).exists():
        subprocess.run(
            ["micromamba", "create", "-qyp", TOOLS / "llama", "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True
        )
    if not weights.exists():
        subprocess.run(["uv", "run", "--quiet", Path(__file__).with_name("small_model.py"), weights], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--model", weights, "--port", str(port), "--ctx-size", "8192", "--parallel", "1", "--jinja", "--offline"]
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as server:
        yield f"http://127.0.0.1:{port}"
        server.terminate()


def healthy(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
        return True
    return False


@pytest.mark.parametrize("api", ["messages", "responses", "chat"])
def test_a_task_ends_in_an_honest_outcome_with_a_full_ledger(scratch, llama, api):
    scratch.until(lambda: healthy(llama))
    url = llama if api == "messages" else f"{llama}/v1"
    scratch.write({"config.toml": SETTINGS.format(api=api, url=url)}, under=scratch.home)
    brief = role(scratch, "extends: builder\nmodel: local/smol\nlimits: {turns: 6}")
    id = scratch.json("run", "Fix add in calc.py", "--check", CHECK, *brief, "-d", exit=0)["id"]
    scratch.until(lambda: scratch.json("show", id)["state"] in ("failed", "completed", "waiting_for_approval"), 600)
    scratch.cli("reject", id)
    task = scratch.json("wait", id)
    print(task)
    assert task["cause"] not in ("model", "environment")
    assert (task["state"] == "completed") == (task["checks"][0]["after"] == "passed")
    replies = scratch.events(id, "replied")
    assert len(replies) == task["usage"]["requests"] > 0 and task["usage"]["output_tokens"] > 0
    assert sum(len(reply["calls"]) for reply in replies) == len(scratch.events(id, "call_ended"))
    assert scratch.json("audit", id, exit=0)["ok"]
