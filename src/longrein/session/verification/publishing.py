"""What a delivery needs beyond this machine: a token, leave to publish the user's own work, and patience."""

import asyncio

from longrein.core import events as e
from longrein.core.errors import Fault, Postponed
from longrein.core.text import counted, some
from longrein.outbound.github import Rejected
from longrein.outbound.remote import Remote
from longrein.session.session import Session
from longrein.settings import keys

FIRST_WAIT_S, LONGEST_WAIT_S = 1, 900
# With the waits above, about eight hours.
MAX_WAITS = 40

Halt = e.Asked | e.Waiting | e.Ended


class Waits:
    """How often the latest proposal's delivery was put off."""

    def __init__(self) -> None:
        self.count = 0

    def apply(self, entry: e.Entry) -> None:
        if isinstance(entry.event, e.Proposed):
            self.count = 0
        elif isinstance(entry.event, e.Waiting):
            self.count += 1


async def unapproved(session: Session, intent: e.Delivering) -> Halt | None:
    """A push publishes all that lies beneath the change. Whatever of that is the user's needs their word."""
    contract, to = session.contract, session.contract.destination
    if not to:
        return None
    id = f"publish/{intent.parent}/{intent.commits[-1].tree}"
    if answer := session.answer(id):
        kept = f"Nothing was pushed: {answer.by} rejected it. `longrein apply {session.task.id}` takes the change."
        return None if answer.approved else e.Ended("denied", kept)
    try:
        commits = await _unpushed(session, intent)
    except Fault as fault:
        return after(session, fault)
    beneath = any(commit.tree == contract.base for commit in intent.commits)
    files = session.objects.paths(intent.start, contract.base) if beneath else ()
    yours = [f"your uncommitted work ({some(files)})"] if files else []
    if commits:
        yours.append(f"{counted(len(commits), 'commit')} that you have not pushed")
    if not yours:
        return None
    reason = f"Pushing this change to {to.url} also publishes {' and '.join(yours)}."
    return session.request(id, "publish", reason, files=files, commits=commits[:20])


def lacks_token(session: Session, token: str) -> Halt | None:
    forge = session.contract.destination and session.contract.destination.forge
    return _for_a_person(session, keys.missing(session.services.config, forge)) if forge and not token else None


async def _unpushed(session: Session, intent: e.Delivering) -> list[str]:
    if session.store.depot:
        return []  # A worker has none of the user's commits: it builds only on one that the remote has.
    remote = await asyncio.to_thread(Remote, session.contract, await token(session))
    return await asyncio.to_thread(remote.lacks, intent.parent) if intent.parent else []


async def token(session: Session) -> str:
    to = session.contract.destination
    return (await session.services.key(session.task, to.forge) or "") if to and to.forge else ""


def after(session: Session, fault: Fault) -> Halt:
    waits = session.view(Waits).count
    if isinstance(fault, Postponed) and waits < MAX_WAITS:
        seconds = fault.seconds or min(FIRST_WAIT_S * 2**waits, LONGEST_WAIT_S)
        return e.Waiting(str(fault), session.store.db.now() + seconds)
    if isinstance(fault, Rejected) and fault.status == 401:
        return _for_a_person(session, f"{fault}. Set GITHUB_TOKEN anew.")
    return e.Ended("error", str(fault), "not_delivered")


def _for_a_person(session: Session, trouble: str) -> Halt:
    return session.ask_to_try_again("forge", trouble) or e.Ended("error", trouble, "not_delivered")
