"""The second layer of memory: where a task stands, computed from its ledger and never by a model."""

from collections.abc import Iterable, Sequence

from longrein.core import events as e
from longrein.core.branches import branch_name
from longrein.core.contract import Contract
from longrein.core.task import Task
from longrein.core.text import head_and_tail, one_line, plain, some
from longrein.session.journal import Journal
from longrein.session.memory.material import Material
from longrein.session.progress import Answers
from longrein.session.sources import Readings
from longrein.store import Store
from longrein.trees.objects import Objects

# However little room there is, a list may take this many characters.
MIN_LIST = 2000
# What a new task is told of an ended one, in characters for each list.
HANDED_ON = 6000
MAX_LINE = 400
MAX_ANSWER = 600
WAY_BACK = "Way back (to roll back)"
UNVERIFIED = "Narrative (unverified: a model wrote it, and where it differs from the task or the state, it is wrong)"


class Standing:
    """What must be said again in every conversation."""

    def __init__(self) -> None:
        self.steers: list[str] = []
        self.earlier_task = ""
        self.summary = ""
        self.checked: dict[str, e.Checked] = {}
        self.children: dict[str, str] = {}
        self.returned: e.Returned | None = None
        self.by_people: list[e.Checkpoint] = []

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Steered() | e.Told(about="person"):
                self.steers.append(event.text)
            case e.Told(about="earlier_task"):
                self.earlier_task = event.text
            case e.Compacted():
                self.summary = event.summary or self.summary
            case e.Checked(phase="before" | "after"):
                self.checked[event.command] = event
            case e.Spawned() | e.ChildEnded():
                outcome = event.outcome if isinstance(event, e.ChildEnded) else "not ended"
                self.children[event.child] = f"{event.name} ({event.child}): {outcome}"
            case e.Returned():
                self.returned = event
            case e.Checkpoint(by=str()):
                self.by_people.append(event)


def state(journal: Journal, contract: Contract, objects: Objects, room: int, *more: str) -> str:
    """The state and the notes. A list that needs more than its share of `room` characters names where the rest is."""
    task, standing, material = journal.task, journal.view(Standing), journal.view(Material)
    share = max(MIN_LIST, room // 8)
    changed = [plain(path).replace("\n", "\\n") for path in objects.paths(task.base, task.tree)]
    head = f", on commit {contract.snapshot.head[:12]}" if contract.snapshot.head else ""
    facts = [
        f"Base: tree {task.base[:12]}{head}",
        f"Branch: {task.branch or branch(contract, task) or 'none; this task delivers no branch of its own'}",
        f"Changed files: {', '.join(fitting(changed, max(MIN_LIST, room // 3), 'files')) or 'none'}",
        *(_check(check.command, standing.checked.get(check.command), task) for check in contract.checks),
        *(
            f"Your own last run of a check: {own}"
            for c in contract.checks
            if (own := material.last_runs.get(c.command))
        ),
        *([f"Verification last said: {standing.returned.reason}"] if standing.returned else []),
        *more,
        f"{WAY_BACK}: the user's folder is untouched, and the base is kept. `recall` of `diff` gives every change "
        "against it, to undo. If you finish as `gave_up`, nothing is delivered.",
    ]
    # Assumptions are the first to go when there is no room for all the notes.
    notes = sorted(material.notes, key=lambda noted: noted.type != "assumption")[::-1]
    sections = (
        section("State (from Longrein's ledger)", facts),
        section("Your latest commands", map(str, material.commands)),
        section(
            "Requests to people, latest first",
            fitting(_requests(journal), max(share // 2, 2 * (MAX_LINE + MAX_ANSWER))),
        ),
        section("Refused", fitting([one_line(f"{r.what}: {r.why}", MAX_LINE) for r in task.refusals], MIN_LIST // 2)),
        section("Tasks that you started", fitting([*reversed(standing.children.values())], share // 2)),
        section("Documents that you have read, and the calls that show them", fitting(_read(journal), share)),
        section("Your notes, latest first", fitting([*map(material.note, notes)], share, "notes")),
    )
    return "\n\n".join(filter(None, sections))


def of_ended(store: Store, objects: Objects, task: Task) -> str:
    """An ended task's memory, for a new task that goes on from it."""
    journal, contract = Journal(store, task), store.contract(task)
    journal.refresh()
    standing, material = journal.view(Standing), journal.view(Material)
    checks = (_check(command, checked, task).partition("; output")[0] for command, checked in standing.checked.items())
    facts = [
        f"Its goal: {head_and_tail(contract.goal, HANDED_ON, 'that task')}",
        *(f"The user added: {text}" for text in standing.steers),
        f"It ended as {task.outcome}{f' ({task.cause})' if task.cause else ''}.",
        f"Changed files: {', '.join(fitting(objects.paths(task.base, task.tree), HANDED_ON)) or 'none'}",
        *checks,
        *fitting([f"Its {noted.type}: {noted.text}" for noted in reversed(material.notes)], HANDED_ON),
    ]
    told = "\n\n".join(filter(None, (standing.summary, task.summary)))
    parts = (
        head_and_tail(standing.earlier_task, HANDED_ON, "that task"),
        section(f"The earlier task {task.id}, whose work you start from", facts),
        quoted(UNVERIFIED, head_and_tail(told, HANDED_ON, "that task")),
    )
    return "\n\n".join(filter(None, parts))


def branch(contract: Contract, task: Task) -> str | None:
    return branch_name(contract, task) if contract.deliver and contract.role.delivers else None


def section(title: str, lines: Iterable[str]) -> str:
    body = "\n".join(f"- {line}" for line in lines)
    return body and f"# {title}\n{body}"


def quoted(title: str, text: str) -> str:
    """Text that Longrein did not write is marked on every line, so that it cannot pose as a section."""
    return text and "\n> ".join([f"# {title}", *text.splitlines()])


def fitting(lines: Sequence[str], room: int, address: str = "") -> list[str]:
    """The first lines that fit in `room` characters, and then how many more there are."""
    for count, line in enumerate(lines):
        if (room := room - len(line) - 3) < 0:
            return [*lines[:count], f"and {len(lines) - count:,} more" + f" (`recall` of `{address}`)" * bool(address)]
    return list(lines)


def _check(command: str, checked: e.Checked | None, task: Task) -> str:
    if not checked:
        return f"Check `{command}`: not run yet"
    files = "the files as they are now" if checked.tree == task.tree else "earlier files, and has not been run since"
    return f"Check `{command}`: {checked.status} when Longrein last ran it, on {files}; output at {checked.output}"


def _read(journal: Journal) -> list[str]:
    latest_first = sorted(journal.view(Readings).of.items(), key=lambda read: -read[1][-1].at)
    return [f"{path}: {some([reading.call for reading in reversed(read)])}" for path, read in latest_first]


def _requests(journal: Journal) -> list[str]:
    answers, lines = journal.view(Answers), []
    for id, asked in reversed(answers.asked.items()):
        answer = answers.given.get(id)
        agreed = "answered" if answer and answer.text and asked.topic == "question" else "approved"
        verdict = "pending" if not answer else f"{agreed if answer.approved else 'rejected'} by {answer.by}"
        said = f": {head_and_tail(answer.text, MAX_ANSWER, id)}" if answer and answer.text else ""
        if asked.topic not in ("budget", "provider"):
            lines.append(f"{one_line(f'{asked.reason} {asked.details or str()}', MAX_LINE)} ({verdict}{said})")
    changes = (
        f"{made.by} changed {', '.join(fitting(made.files, MAX_LINE))}" for made in journal.view(Standing).by_people
    )
    return [*lines, *changes]
