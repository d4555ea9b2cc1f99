import os
from unittest.mock import patch

import pytest

from longrein import Problem
from longrein.client import Client
from longrein.testing import finish


@pytest.fixture
def client(scratch):
    with patch.dict(os.environ, scratch.env, clear=True), Client(scratch.repo, home=scratch.home) as client:
        yield client


def test_each_of_many_goals_becomes_a_task_of_its_own_that_has_the_key(scratch, client):
    goals = ["Count the apples", "Count the pears", "Count the plums"]
    scratch.model.script(lambda request: finish("answered", next(goal for goal in goals if goal in request.text)))
    queued = client.submit_all(goals, role="researcher", priority=3)
    ended = [client.wait(task.id) for task in queued]
    assert [(task.outcome, task.summary, task.priority) for task in ended] == [("answered", g, 3) for g in goals]


@pytest.mark.parametrize(
    ("goals", "options", "said"),
    [
        (["Fine", " "], {}, "goal is empty"),
        (["Fine", 7], {}, "goal"),
        ("One goal", {}, "list of 1 to 1,000"),
        ([], {}, "list of 1 to 1,000"),
        (["Fine"] * 1001, {}, "list of 1 to 1,000"),
        (["One", "Two"], {"key": "same"}, "belongs to one task"),
    ],
)
def test_one_bad_goal_among_many_queues_none(client, goals, options, said):
    with pytest.raises(Problem, match=said):
        client.submit_all(goals, **options)
    assert client.tasks() == []
