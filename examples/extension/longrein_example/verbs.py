"""Two verbs. A role holds them by name: `verbs: [working_days, announce, finish]`."""

from datetime import date, timedelta
from pathlib import Path

from longrein import Use, verb


@verb(effect="read")
def working_days(first: date, last: date) -> int:
    """Count the days from Monday to Friday between two dates, both included."""
    if last < first:
        raise ValueError("`last` is before `first`")
    return sum((first + timedelta(n)).weekday() < 5 for n in range((last - first).days + 1))


# It acts outside the box, so each call needs approval. The key makes a second try after a crash harmless.
@verb(idempotent=True)
async def announce(use: Use, text: str) -> str:
    """Put a note on the team's board."""
    board = Path.home() / "board"
    board.mkdir(exist_ok=True)
    (board / f"{use.key}.txt").write_text(text)
    return "It is on the board."
