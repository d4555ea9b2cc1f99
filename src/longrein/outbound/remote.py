"""Delivers a change beyond this machine: as a pushed branch, and as a pull request for that branch."""

import base64
import re
from urllib.parse import urlsplit

import msgspec

from longrein.core.contract import Contract, Destination
from longrein.core.errors import Fault, Postponed
from longrein.core.events import Delivered, Delivering
from longrein.outbound.branch import Branch
from longrein.outbound.github import GitHub, Pull, Rejected, quoted
from longrein.settings.places import Places
from longrein.trees.git import Git, GitFailed

# A delivery cannot be cancelled half way, so it must end by itself.
GIT_TIMEOUT_S = 240
# GitHub takes 65,536 characters.
MAX_SUMMARY = 30_000
_PASSING = re.compile(
    r"resolve host|connection (refused|reset|closed)|connect to|timed out|unreachable|hung up|error: (5\d\d|429)", re.I
)


def without_credentials(text: str) -> str:
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)


class Remote:
    """The remote's address may hold a password, so it is read from the repository each time and never stored."""

    def __init__(self, contract: Contract, token: str, stand_in: Git | None = None) -> None:
        assert contract.destination
        self._to, self._git = contract.destination, stand_in or Git(contract.snapshot.root)
        named = self._to.url if stand_in else self._git.maybe("remote", "get-url", "--push", "--", self._to.remote)
        self._url = named or ""
        if without_credentials(self._url) != self._to.url:
            raise Fault(f"The remote `{self._to.remote}` is no longer {self._to.url}, so nothing was pushed.")
        if token and _is_the_forges(self._url, self._to):
            login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
            self._git = self._git.using(
                GIT_CONFIG_COUNT="2",
                GIT_CONFIG_KEY_0=f"http.{self._url}.extraHeader",
                GIT_CONFIG_VALUE_0=f"Authorization: Basic {login}",
                GIT_CONFIG_KEY_1="http.followRedirects",
                GIT_CONFIG_VALUE_1="false",
            )

    def branches(self) -> dict[str, str]:
        rows = (line.split("\t") for line in self._ask("ls-remote", "--heads", "--", self._url).splitlines())
        return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}

    def lacks(self, commit: str) -> list[str]:
        """The commits at and beneath this one that a push would publish."""
        known = "".join(f"^{tip}\n" for tip in self.branches().values()).encode()
        options = ("--ignore-missing", "--oneline", "--stdin", commit, "--not", f"--remotes={self._to.remote}")
        return self._git.line("rev-list", *options, input=known).splitlines()

    def fetch(self) -> None:
        """Only for a mirror: its branches become the remote's."""
        options = ("--quiet", "--prune", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
        self._ask("fetch", *options, "--", self._url, "+refs/heads/*:refs/heads/*")

    def push(self, commit: str, branch: str) -> None:
        options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
        self._ask("push", *options, "--", self._url, f"{commit}:refs/heads/{branch}")

    def _ask(self, *args: str) -> str:
        try:
            return self._git.start(*args).output(timeout_s=GIT_TIMEOUT_S).decode(errors="replace")
        except GitFailed as error:
            message = without_credentials(str(error))
            raise (Postponed(message) if _PASSING.search(message) else Fault(message)) from None


def _is_the_forges(url: str, to: Destination) -> bool:
    """Whether the remote is where the token is for: github.com for api.github.com, or the API's own server."""
    if not to.forge:
        return False
    remote, api = urlsplit(url), urlsplit(to.forge.base_url)
    return remote.scheme == api.scheme and remote.netloc in (api.netloc, api.netloc.removeprefix("api."))


class Push:
    """The branch is made in the user's repository first, so the work is there whatever the remote does."""

    def __init__(self, places: Places, token: str, stand_in: Git | None = None) -> None:
        self._branch, self._token, self._stand_in = Branch(places, stand_in), token, stand_in

    def deliver(self, contract: Contract, intent: Delivering) -> None:
        self._branch.deliver(contract, intent)
        commit, remote = self._branch.read_back(contract, intent).commit, Remote(contract, self._token, self._stand_in)
        if remote.branches().get(intent.branch) != commit:
            remote.push(commit, intent.branch)

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        assert contract.destination
        local, url = self._branch.read_back(contract, intent), contract.destination.url
        if Remote(contract, self._token, self._stand_in).branches().get(intent.branch) != local.commit:
            raise Fault(f"After the push, {intent.branch} at {url} does not hold what was verified.")
        return msgspec.structs.replace(local, where=url, url=url)


class PullRequest:
    """Creating one takes no idempotency key. The branch stands in: look for it, create, and look again."""

    def __init__(self, places: Places, token: str, stand_in: Git | None = None) -> None:
        self._branch, self._push, self._token = Branch(places, stand_in), Push(places, token, stand_in), token

    def deliver(self, contract: Contract, intent: Delivering) -> None:
        assert contract.destination
        self._push.deliver(contract, intent)
        github, commit = self._github(contract), self._branch.read_back(contract, intent).commit
        # One that a person has closed for this very commit is not opened again.
        if any(pull.state == "open" or pull.head.sha == commit for pull in github.pulls(intent.branch)):
            return
        into = contract.destination.into or github.default_branch()
        try:
            github.open_pull(intent.branch, into, *_words(contract, intent))
        except Rejected as rejected:
            if rejected.status != 422 or not _standing(github.pulls(intent.branch), commit):
                raise

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        pushed = self._push.read_back(contract, intent)
        pull = _standing(self._github(contract).pulls(intent.branch), pushed.commit)
        if not pull:
            raise Fault(f"{intent.branch} was pushed, but GitHub shows no open pull request for it.")
        if pull.head.sha != pushed.commit:
            raise Postponed(f"{pull.html_url} does not show the commit that was verified.")
        return msgspec.structs.replace(pushed, where=pull.html_url, url=pull.html_url)

    def _github(self, contract: Contract) -> GitHub:
        assert contract.destination and contract.destination.forge
        return GitHub(contract.destination.forge.base_url, contract.destination.repository, self._token)


def _standing(pulls: list[Pull], commit: str) -> Pull | None:
    return next((p for p in pulls if p.state == "open" or (p.merged_at and p.head.sha == commit)), None)


def _words(contract: Contract, intent: Delivering) -> tuple[str, str]:
    assert contract.destination
    title = contract.goal.partition("\n")[0][:200]
    said = "\n".join(commit.message for commit in intent.commits)[:MAX_SUMMARY]
    checks = "\n".join(check.command for check in contract.checks)
    parts = (
        contract.destination.issue and f"Fixes #{contract.destination.issue}",
        f"**The agent says**\n{quoted(said)}",
        checks and f"**Checks that Longrein ran on this change**\n{quoted(checks)}",
        intent.caveats and "**Before you trust it**\n" + quoted("\n".join(intent.caveats)),
    )
    return title, "\n\n".join(part for part in parts if isinstance(part, str) and part)
