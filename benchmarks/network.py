"""What the proxy and the gateway add to a request from a box."""

import json
import statistics
import subprocess
import sys

from benchmarks.harness import Row, main, scratch
from longrein.testing import call, finish
from tests.web import Web

CLIENT = """
import json, sys, time, urllib.request
def seconds(url):
    began = time.perf_counter()
    urllib.request.urlopen(url).read()
    return time.perf_counter() - began
print(json.dumps([seconds(sys.argv[1]) for _ in range(int(sys.argv[2]))]))
"""


def measure(scale: float = 1.0) -> list[Row]:
    times, megabytes = max(5, int(300 * scale)), max(1, int(200 * scale))
    with Web() as web, scratch(keep=True) as made:
        web.pages |= {"/": b"x", "/large": bytes(megabytes * 2**20)}
        made.commit({"client.py": CLIENT})
        made.env["TOKEN"] = "a-value-for-the-benchmark"
        role = f"extends: builder\nhosts: ['{web.host}']\nsecrets: [API]\nunattended: ['secret:API']"
        config = f'[secrets.API]\nenv = "TOKEN"\nurl = "{web.url}"'
        made.write({"roles/online.yaml": role, "config.toml": config}, under=made.home)
        proxied = f"no_proxy= NO_PROXY= python client.py {web.url}"
        commands = (f"{proxied}/ {times}", f"python client.py $API_URL/ {times}", f"{proxied}/large 3")
        made.model.script([*(call("shell", command=command) for command in commands), finish("gave_up")])
        made.json("run", "Measure", "--role", "online", "--no-check", exit=3)
        proxy, gateway, large = (_median(request.last) for request in made.model.requests[1:])
        direct = _median(
            subprocess.check_output([sys.executable, "-c", CLIENT, web.url, str(times)], env={}, text=True)
        )
    return [
        Row("A request through the proxy", proxy * 1000, "ms", None, "with no box", direct * 1000),
        Row("A request through a secret's gateway", gateway * 1000, "ms", None, "with no box", direct * 1000),
        Row("A download through the proxy", megabytes / large, "MB/s"),
    ]


def _median(printed: str) -> float:
    return float(statistics.median(json.loads(printed)))


if __name__ == "__main__":
    main(measure)
