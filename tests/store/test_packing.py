import pytest

from longrein.core.errors import StoreFault
from longrein.store.packing import unpack

# An event as stores hold it. If this stops opening, so do they: the primer is part of the format.
STORED = bytes.fromhex("7a78bbb071db69c31fcd8678d20f724483e4f2d15310002c001cf0")


def test_an_event_that_is_already_stored_still_opens():
    event = b'{"kind":"call_ended","call":"c1","verb":"shell","status":"ok","text":"hello","exit_code":0}'
    assert unpack(STORED) == event


@pytest.mark.parametrize("damaged", [STORED[:-1], STORED[:12] + b"\0" + STORED[13:]])
def test_damaged_content_is_a_fault_and_never_other_content(damaged):
    with pytest.raises(StoreFault, match="damaged"):
        unpack(damaged)
