import subprocess

import pytest

from longrein.core.bash import strict


def passes(command, **options):
    return subprocess.run(["bash", "-c", strict(command, **options)], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "false | tee /dev/null",
        "false 2>&1|tail -n 5",
        "false |& cat",
        "false | sort | tail",
        "false | tail && true | sort",
        "false |\n  tail",
        "false\ntrue",
        "# Build first\nfalse | tail\ntrue\n",
    ],
)
def test_a_failure_is_not_hidden_by_what_follows(command):
    assert not passes(command)


@pytest.mark.parametrize(
    "command",
    [
        "yes | head -1",
        "yes | grep -q y",
        "(echo refused; false) | tee /dev/null | grep refused",
        "false; test $? = 1\n",
        "false | true || cat",
        "set +e\nfalse\ntrue",
        "set +o pipefail; false | tail",
    ],
)
def test_a_failure_that_was_meant_stays_harmless(command):
    assert passes(command)


def test_a_check_cannot_hide_behind_head():
    assert not passes("false | head", check=True) and passes("echo ok | head", check=True)
