"""The first process of a box, by itself: on our Python, and on the system's, which may be much older."""

import asyncio
import os
import sys

import pytest

from longrein.core.errors import Fault
from longrein.environment.box.link import CANNOT_RUN, LinkedBox, executor_command


@pytest.fixture(params=[sys.executable, "/usr/bin/python3"], ids=["ours", "system"])
def linked(request):
    async def within(work):
        box = LinkedBox("bare", request.param, (), {})
        await box.start(executor_command(box.python), env={"PATH": os.defpath})
        try:
            return await work(box)
        finally:
            await box.close()

    return lambda work: asyncio.run(within(work))


async def ran(box, *argv):
    output = bytearray()
    return await box.spawn(argv, output.extend).wait(), output.decode()


def test_a_command_leads_its_own_session_and_has_no_file_or_ignored_signal_of_ours(linked):
    probe = "[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ] && ls /proc/$$/fd && yes | head -1"
    assert linked(lambda box: ran(box, "sh", "-c", probe)) == (0, "0\n1\n2\ny\n")


@pytest.mark.parametrize(
    ("argv", "why"),
    [(["no-such-program"], "No such file"), (["/etc/passwd"], "Permission denied"), (["echo", "a\0b"], "null byte")],
)
def test_a_command_that_cannot_start_says_why_and_the_next_one_runs(linked, argv, why):
    async def both(box):
        return await ran(box, *argv), await ran(box, "echo", "next")

    (code, said), after = linked(both)
    assert code == CANNOT_RUN and why in said and after == (0, "next\n")


def test_a_box_that_stops_gives_its_last_words(linked):
    async def crash(box):
        box.send("nonsense", 0)
        await ran(box, "true")

    with pytest.raises(Fault, match=r"The box stopped\. AttributeError.*nonsense"):
        linked(crash)
