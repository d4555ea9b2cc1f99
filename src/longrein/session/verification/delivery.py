"""Decides which commits a verified tree becomes, delivers them once, and reads them back."""

import asyncio
from itertools import zip_longest

from longrein.core import events as e
from longrein.core.branches import branch_name
from longrein.core.errors import Fault
from longrein.core.task import Task
from longrein.core.text import one_line, plain, some
from longrein.core.workflow.graph import Graph
from longrein.environment.snapshot import as_committed
from longrein.session.session import Session
from longrein.session.verification import checks, publishing, test_edits
from longrein.trees.git import EMPTY_TREE

SUBJECT_LENGTH = 72
TRAILER = "Longrein-Task"


async def plan(session: Session, summary: str, caveats: list[str]) -> e.Delivering:
    contract, task, snapshot = session.contract, session.task, session.contract.snapshot
    parent, start = (contract.onto.commit, contract.onto.tree) if contract.onto else (snapshot.head, contract.base)
    if snapshot.uncommitted and not contract.onto:
        project = session.objects.project
        start = await asyncio.to_thread(as_committed, project, snapshot, snapshot.head, snapshot.uncommitted)
    commits = _commits(session, summary)
    if not snapshot.is_repository and not contract.onto:
        start = EMPTY_TREE
        commits.insert(0, e.Commit(contract.base, message(task.id, "The folder as this task received it")))
    elif start != contract.base:
        if parent and (alone := await _alone(session, start)):
            commits = await asyncio.to_thread(_moved_onto, session, commits, start, alone)
            caveats = [*caveats, "Your uncommitted work is not in the branch: the change stands on HEAD alone."]
        else:
            why = "These changes lay uncommitted in the folder. They are not the agent's; its change builds on them."
            commits.insert(
                0, e.Commit(contract.base, message(task.id, "Uncommitted work, as it stood at submission", why))
            )
            yours = some(session.objects.paths(start, contract.base))
            caveats = [*caveats, f"The change needs your uncommitted work ({yours}), a separate commit beneath it."]
    if snapshot.unrecorded:
        theirs = some(snapshot.unrecorded)
        caveats = [*caveats, f"The work and its checks had {theirs} as you have it, which the branch does not record."]
    branch = branch_name(contract, task)
    return e.Delivering(branch, parent, start, tuple(commits), int(session.store.db.now()), tuple(caveats))


async def carry_out(session: Session, intent: e.Delivering) -> e.Delivered | publishing.Halt:
    """`intent` is in the ledger already, and each part of the delivery looks before it acts."""
    contract, token = session.contract, await publishing.token(session)
    assert contract.deliver
    if halt := publishing.lacks_token(session, token):
        return halt
    deliverable = session.services.deliverable(contract.deliver, token)
    await session.durable()
    try:
        await asyncio.to_thread(deliverable.deliver, contract, intent)
        return await asyncio.to_thread(deliverable.read_back, contract, intent)
    except Fault as fault:
        return publishing.after(session, fault)


def message(task: str, subject: str, body: str = "") -> str:
    paragraphs = (one_line(subject, SUBJECT_LENGTH), plain(body).strip(), f"{TRAILER}: {task}\n")
    return "\n\n".join(filter(None, paragraphs))


def _commits(session: Session, summary: str) -> list[e.Commit]:
    """One for each node that changed files, and one for each stretch of the task's own work.

    A sole commit is the whole change, so it has the task's title. The last always names the task.
    """
    task, changes = session.task, session.view(Graph).changes
    stages: list[tuple[str, Task]] = []
    last = session.contract.base
    for change, following in zip_longest(changes, changes[1:]):
        if change.merged == last or (not change.ended and following and not following.ended):
            continue
        last = change.merged
        stages.append((last, session.store.get(change.ended.child) if change.ended and change.ended.child else task))
    if last != task.tree:
        stages.append((task.tree, task))
    commits = []
    for number, (tree, author) in enumerate(stages, 1):
        title = task.title if len(stages) == 1 else author.title
        text = message(author.id, title, summary if author is task else author.summary or "")
        also = f"{TRAILER}: {task.id}\n" if number == len(stages) and author is not task else ""
        commits.append(e.Commit(tree, text + also))
    return commits


def _moved_onto(session: Session, commits: list[e.Commit], committed: str, alone: str) -> list[e.Commit]:
    """The same commits without the uncommitted work beneath them. One that does not apply joins the next."""
    trees = (session.objects.merge(session.contract.base, committed, commit.tree).tree for commit in commits[:-1])
    earlier = [e.Commit(tree, commit.message) for tree, commit in zip(trees, commits, strict=False) if tree]
    return [*earlier, e.Commit(alone, commits[-1].message)]


async def _alone(session: Session, committed: str) -> str | None:
    """The change on the committed files alone, if it applies there and passes all that it passed with the rest."""
    objects, contract = session.objects, session.contract
    tree, _ = await asyncio.to_thread(objects.merge, contract.base, committed, session.task.tree)
    if not tree or tree == committed:
        return None
    edits = await asyncio.to_thread(test_edits.find, objects, contract, committed, tree)
    for candidate in (tree, edits.tree) if edits and not edits.only_added else (tree,):
        if any(checked.status != "passed" for checked in await checks.run(session, "head_alone", candidate)):
            return None
    return tree
