"""What a compacted prompt must still say. Each is looked for in the finished text, apart from how that was made."""

from collections.abc import Callable, Iterable

from longrein.session.memory import state
from longrein.session.session import Session

INVARIANTS: dict[str, Callable[[Session], Iterable[str]]] = {
    "goal": lambda session: [session.contract.goal],
    "prohibitions": lambda session: session.contract.forbid,
    "steers": lambda session: session.view(state.Standing).steers,
    "scope": lambda session: (*session.contract.role.write, *session.contract.role.hide, *session.contract.protect),
    "sources": lambda session: session.contract.sources,
    "branch": lambda session: filter(None, [state.branch(session.contract, session.task)]),
    "changed files": lambda session: filter(
        str.isprintable, session.objects.paths(session.task.base, session.task.tree)
    ),
    "check results": lambda session: (
        f"`{command}`: {checked.status}" for command, checked in session.view(state.Standing).checked.items()
    ),
    "way back": lambda session: [state.WAY_BACK, session.task.base[:12]],
}


def broken(session: Session, text: str) -> tuple[str, ...]:
    """`text` must be without the narrative: what a model happened to repeat does not count."""
    return tuple(name for name, needs in INVARIANTS.items() if not all(words in text for words in needs(session)))
