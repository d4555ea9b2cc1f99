import itertools
from pathlib import Path
from typing import get_args

import pytest

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.lifecycle import ENDINGS, FINAL, MOVES, Outcome, State
from longrein.core.task import Task


def task_in(state):
    names = dict.fromkeys(("id", "root", "project", "role", "title", "base", "tree"), "x")
    return Task(**names, contract=e.Blob("", 0), created=0, updated=0, state=state)


def reachable(state):
    found = [state]
    for reached in found:
        found += MOVES[reached].difference(found)
    return set(found)


@pytest.mark.parametrize("start", get_args(State))
def test_a_task_makes_exactly_the_moves_in_the_table(start):
    for end in get_args(State):
        task = task_in(start)
        if end in MOVES[start]:
            task.apply(e.Moved(end))
            assert task.state == end
        else:
            with pytest.raises(Problem):
                task.apply(e.Moved(end))


def test_only_verification_leads_to_completion():
    assert [state for state, ends in MOVES.items() if "completed" in ends] == ["verifying"]


def test_every_state_is_reached_and_every_unfinished_task_can_still_end_in_any_way():
    assert reachable("queued") == set(get_args(State))
    for state, end in itertools.product(MOVES.keys() - FINAL, FINAL):
        assert end in reachable(state)


def test_every_outcome_is_final_and_only_checked_work_exits_zero():
    assert {ENDINGS[outcome].state for outcome in get_args(Outcome)} == FINAL
    assert [outcome for outcome, ending in ENDINGS.items() if not ending.exit_code] == ["delivered", "answered"]


def test_the_manual_shows_this_table():
    manual = (Path(__file__).parents[2] / "docs/concepts.md").read_text()
    for state in MOVES.keys() - FINAL:
        assert f"| `{state}` | {', '.join(f'`{end}`' for end in get_args(State) if end in MOVES[state])} |" in manual
