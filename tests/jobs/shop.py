"""A small service whose latest release fails every other order, and a real Prometheus that scrapes it."""

import json
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.web import Web

ERROR_RATIO = 'sum(rate(shop_orders_total{code="500"}[2s])) / sum(rate(shop_orders_total[2s]))'
RULE = {"alert": "OrdersFailing", "expr": f"{ERROR_RATIO} > 0.1", "annotations": {"summary": "Orders are failing."}}
# What the shop's owners deploy with.
DEPLOY = """\
import sys, urllib.request
url, action, to, key = sys.argv[1:]
said = urllib.request.urlopen(f"{url}/{action}", f"{to} {key}".encode()).read().decode()
print(said)
sys.exit(10 if said == "never" else 0)
"""


class Shop(Web):
    """Each scrape brings ten more orders. Only a rollback to v1 cures it; more replicas do not."""

    def __init__(self, log):
        super().__init__()
        self.version, self.orders, self.log = "v2", {200: 0, 500: 0}, log
        self.changes, self.before_answering, self.dead = {}, lambda: None, False
        self.pages = {
            "/metrics": self.metrics,
            "/plan": lambda handler: handler.answer(
                f"would go from {self.version} to {self.sent(handler)[0]}".encode()
            ),
            "/apply": self.apply,
            "/history": lambda handler: handler.answer(
                b"applied" if self.sent(handler)[1] in self.changes else b"never"
            ),
        }

    def sent(self, handler):
        return next(seen for seen in reversed(self.seen) if seen.target == handler.path).body.decode().split()

    @property
    def applied(self):
        return [seen.body.decode().split()[0] for seen in self.seen if seen.target == "/apply"]

    def metrics(self, handler):
        failed = 5 * (self.version == "v2")
        self.orders = {200: self.orders[200] + 10 - failed, 500: self.orders[500] + failed}
        with self.log.open("a") as log:
            log.write(f"{time.time():.0f} {'ERROR pool exhausted' if failed else 'INFO ok'} version={self.version}\n")
        page = "".join(f'shop_orders_total{{code="{code}"}} {count}\n' for code, count in self.orders.items())
        handler.answer(page.encode(), 503 if self.dead else 200, content_type="text/plain; version=0.0.4")

    def apply(self, handler):
        to, key = self.sent(handler)
        self.changes[key], self.version = to, to if to.startswith("v") else self.version
        self.before_answering()
        handler.answer(f"now at {to}".encode())


@contextmanager
def prometheus(folder, shop):
    """Yields its host."""
    program = shutil.which("prometheus") or Path(__file__).parents[2] / ".tools/bin/prometheus"
    config = {
        "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
        "rule_files": ["rules.yml"],
        "scrape_configs": [{"job_name": "shop", "static_configs": [{"targets": [shop.host]}]}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "shop", "rules": [RULE]}]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    argv = [program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={host}"]
    with subprocess.Popen([*argv, "--log.level=error"], cwd=folder, env={}) as server:
        try:
            yield host
        finally:
            server.kill()


def is_firing(host):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(f"http://{host}/api/v1/alerts") as answer:
        return bool(json.load(answer)["data"]["alerts"])
    return False
