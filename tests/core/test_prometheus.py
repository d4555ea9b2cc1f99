import math

import pytest

from longrein.core.errors import Problem
from longrein.core.prometheus import Condition


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("up==1", ("up", "==", 1)),
        (' rate(x{code!="200",path=~"<a>"}[1m]) <= 1e-2\n', ('rate(x{code!="200",path=~"<a>"}[1m])', "<=", 0.01)),
        ("a - b > -.5", ("a - b", ">", -0.5)),
    ],
)
def test_a_condition_is_a_query_a_comparison_and_a_number(text, parts):
    assert Condition.parse(text) == parts


@pytest.mark.parametrize("text", ["up", "< 1", "a < b", "a < bool 1", "a < 1 and b > 2", "count(up == 1) > 0"])
def test_a_condition_that_could_hide_a_failing_series_is_refused(text):
    with pytest.raises(Problem, match="not a condition"):
        Condition.parse(text)


def test_a_condition_needs_data_and_every_series():
    below, other = Condition.parse("x < 1"), Condition.parse("x != 1")
    assert below.holds([0, 0.5]) and not below.holds([0, 2]) and not below.holds([]) and not other.holds([math.nan])
