"""The few calls of GitHub's REST API that delivery and intake need. They block."""

import http.client
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from email.message import Message
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from longrein.core.errors import Fault, Postponed
from longrein.core.text import one_line

TIMEOUT_S = 30
MAX_PAGES = 100
MAX_REPLY_BYTES = 32 * 2**20
# What GitHub asks of a client that meets a limit with no time on it.
DEFAULT_LIMIT_WAIT_S = 60


class Rejected(Fault):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, "not_delivered")
        self.status = status


class Head(Struct):
    ref: str
    sha: str


class Pull(Struct):
    html_url: str
    state: str
    head: Head
    merged_at: str | None = None


class Issue(Struct):
    number: int
    title: str
    body: str | None = None
    pull_request: Any = None


class Comment(Struct):
    body: str | None = None


class Repository(Struct):
    default_branch: str


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """The token is for one address."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class GitHub:
    def __init__(self, base_url: str, repository: str, token: str) -> None:
        self._base_url, self._repository, self._token = base_url, repository, token
        self._opener = urllib.request.build_opener(_NoRedirect)

    def default_branch(self) -> str:
        return self._request(self._url(""), Repository)[0].default_branch

    def pulls(self, branch: str) -> list[Pull]:
        head = f"{self._repository.partition('/')[0]}:{branch}"
        return [pull for pull in self._pages("/pulls", list[Pull], head=head, state="all") if pull.head.ref == branch]

    def open_pull(self, branch: str, into: str, title: str, body: str) -> None:
        self._request(self._url("/pulls"), object, {"head": branch, "base": into, "title": title, "body": body})

    def issue(self, number: int) -> Issue:
        return self._request(self._url(f"/issues/{number}"), Issue)[0]

    def labelled(self, label: str) -> list[Issue]:
        """Oldest first. GitHub lists pull requests among the issues."""
        found = self._pages("/issues", list[Issue], labels=label, state="open", sort="created", direction="asc")
        return [issue for issue in found if issue.pull_request is None]

    def comment_once(self, number: int, body: str, mark: str) -> None:
        """A comment takes no idempotency key, so it carries a hidden one."""
        path, mark = f"/issues/{number}/comments", f"<!-- {mark} -->"
        if not any(mark in (comment.body or "") for comment in self._pages(path, list[Comment])):
            self._request(self._url(path), object, {"body": f"{body}\n\n{mark}"})

    def _url(self, path: str) -> str:
        return f"{self._base_url}/repos/{self._repository}{path}"

    def _pages[T](self, path: str, kind: type[list[T]], **query: str) -> Iterator[T]:
        url = f"{self._url(path)}?{urlencode({**query, 'per_page': 100})}"
        for _ in range(MAX_PAGES):
            items, headers = self._request(url, kind)
            yield from items
            if not (more := re.search(r'<([^>]+)>;\s*rel="next"', headers.get("link", ""))):
                return
            if not (url := more[1]).startswith(f"{self._base_url}/"):
                raise Fault(f"GitHub's next page is not at {self._base_url}, so the token was not sent there.")
        raise Fault(f"GitHub's list at {path} has more than {MAX_PAGES} pages.")

    def _request[T](self, url: str, kind: type[T], body: dict[str, str] | None = None) -> tuple[T, Message]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "User-Agent": "longrein",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        request = urllib.request.Request(url, msgspec.json.encode(body) if body else None, headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT_S) as reply:
                return msgspec.json.decode(reply.read(MAX_REPLY_BYTES), type=kind), reply.headers
        except urllib.error.HTTPError as error:
            with error:
                said = one_line(_explanation(error.read(MAX_REPLY_BYTES)).replace(self._token, "[token]"), 400)
            raise _classify(
                error.code, error.headers, f"GitHub answered {error.code} for {self._repository}: {said}"
            ) from None
        except (OSError, http.client.HTTPException) as error:
            raise Postponed(f"Cannot reach {self._base_url}: {getattr(error, 'reason', error)}.") from None
        except msgspec.DecodeError as error:
            raise Fault(f"The answer from {self._base_url} is not GitHub's: {error}.") from None


def _explanation(reply: bytes) -> str:
    class Explanation(Struct):
        message: str = ""
        errors: list[dict[str, Any] | str] = []

    try:
        said = msgspec.json.decode(reply, type=Explanation)
    except msgspec.DecodeError:
        return reply.decode(errors="replace")
    details = (
        e if isinstance(e, str) else e.get("message") or f"{e.get('field')} is {e.get('code')}" for e in said.errors
    )
    return "; ".join([said.message, *map(str, details)])


def _classify(status: int, headers: Message, message: str) -> Fault:
    after, reset = headers.get("retry-after", ""), headers.get("x-ratelimit-reset", "")
    if status in (403, 429):
        if after.isdecimal():
            return Postponed(message, int(after))
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return Postponed(message, max(1, int(reset) - time.time()))
        if status == 429 or "rate limit" in message.lower():
            return Postponed(message, DEFAULT_LIMIT_WAIT_S)
    return Postponed(message) if status >= 500 else Rejected(message, status)


def quoted(text: str) -> str:
    """Markdown in which nothing is a mention, a link or a closing keyword, and which the text cannot end."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}text\n{text.strip()}\n{fence}"
