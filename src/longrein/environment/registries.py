"""Finds what `pypi` and `npm` stand for: the index that the user's own tool uses, and its download hosts."""

import http.client
import os
import re
import shutil
import subprocess
import tomllib
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urljoin, urlsplit

from longrein.core.errors import Problem
from longrein.core.hosts import LOOPBACK, PRIVATE, Host, Registry, address_of, is_address, is_public

TIMEOUT_S = 15
# The first few links of a page say where all of them lead.
MAX_PAGE_BYTES = 64 * 2**10
MAX_DOWNLOAD_HOSTS = 8
# For each: the commands that print the index, with what comes before it in their output.
_ASK = {
    "pypi": (
        (("pip", "install", "--help"), r"Python\s+Package\s+Index\s+\(default\s+"),
        (("pip3", "install", "--help"), r"Python\s+Package\s+Index\s+\(default\s+"),
        (("uv", "pip", "install", "--help"), r"default\s+package\s+index\s+\(by\s+default:\s+<"),
    ),
    "npm": ((("npm", "config", "get", "registry"), "^"),),
}
# The page of a small package that every registry has, and its format.
_SAMPLE = {"pypi": ("six/", "text/html"), "npm": ("ms", "application/json")}
_PACKAGE = re.compile(r"\.(whl|tar\.gz|tgz|zip)(\?|$)")
_LINK = re.compile(r'(?:href=|"tarball":\s*)"([^"#]+)')


def find(name: str, path: str, index: str | None) -> Registry:
    """`index` is the one that the submitter's environment names, if any. Blocks."""
    index = index or configured(name, path)
    if "@" in index:
        raise Problem(f"The address of your `{name}` mirror holds a login, which no box may see. Make it a secret.")
    if not (own := _host(index)):
        raise Problem(f"`{name}` is set up to use `{index}`, which is not an http or https address.")
    index = index.rstrip("/") + "/"
    # An index is only as trusted as its own place: a public one cannot lead a box into the user's network.
    others = [host for host in _download_hosts(name, index) if host != own and (_inside(own) or not _inside(host))]
    return Registry(index, (own if _inside(own) else PRIVATE + own, *others[:MAX_DOWNLOAD_HOSTS]))


def configured(name: str, path: str) -> str:
    if name == "pypi" and (index := _from_uv_config()):
        return index
    env = {**os.environ, "PATH": path, "COLUMNS": "1000", "NO_COLOR": "1", "npm_config_update_notifier": "false"}
    for argv, before in _ASK[name]:
        if program := shutil.which(argv[0], path=path):
            with suppress(OSError, subprocess.SubprocessError):
                # Not in the project, whose own files must not choose what a box can reach.
                done = subprocess.run([program, *argv[1:]], cwd="/", env=env, capture_output=True, timeout=TIMEOUT_S)
                if found := re.search(before + r"(https?://[^\s)>]+)", done.stdout.decode(errors="replace")):
                    return found[1]
    raise Problem(f"Cannot tell which registry `{name}` stands for: {_ASK[name][0][0][0]} is not on the PATH.")


def _from_uv_config() -> str | None:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    for file in (folder / "uv/uv.toml", Path("/etc/uv/uv.toml")):
        with suppress(OSError, ValueError):
            written = tomllib.loads(file.read_text("utf-8-sig"))
            defaults = [index.get("url") for index in written.get("index", ()) if index.get("default")]
            if url := next(
                filter(None, (*defaults, written.get("index-url"), written.get("pip", {}).get("index-url"))), None
            ):
                return str(url)
    return None


class _StayPut(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _download_hosts(name: str, index: str) -> list[str]:
    sample, kind = _SAMPLE[name]
    links = list(filter(_PACKAGE.search, _links(index + sample, kind)))
    if not links and name == "pypi":
        pages = [page for page in _links(index, kind) if page.startswith(index)]
        links = [link for page in pages[:1] for link in _links(page, kind) if _PACKAGE.search(link)]
    # A mirror may serve its files itself, or send each on to where they are kept.
    links += [to for link in links[:1] if _host(link) == _host(index) for to in _links(link, "*/*", "HEAD")]
    return list(dict.fromkeys(filter(None, map(_host, links))))


def _links(url: str, kind: str, method: str = "GET") -> list[str]:
    """Where a page links or redirects to. Only the index's own host is ever asked."""
    direct = [urllib.request.ProxyHandler({})] if urlsplit(url).hostname in LOOPBACK else []
    request = urllib.request.Request(url, method=method, headers={"accept": kind})
    try:
        with urllib.request.build_opener(_StayPut, *direct).open(request, timeout=TIMEOUT_S) as response:
            return [urljoin(url, link) for link in _LINK.findall(response.read(MAX_PAGE_BYTES).decode("latin-1"))]
    except urllib.error.HTTPError as error:
        with error:
            return [urljoin(url, error.headers["location"])] if "location" in error.headers else []
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Problem(f"The package index at {url} cannot be reached: {getattr(error, 'reason', error)}.") from None


def _host(url: str) -> str | None:
    with suppress(ValueError, Problem):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and "*" not in parts.hostname:
            host = address_of(parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))
            return host if Host.parse(host) else None
    return None


def _inside(host: str) -> bool:
    name = Host.parse(host).name
    return name == "localhost" or (is_address(name) and not is_public(name))
