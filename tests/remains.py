"""Looks for a value in all that Longrein keeps, and ends its supervisor as a power cut would."""

import os
import signal
from contextlib import closing

from longrein.settings.places import Places
from longrein.store import Store, packing


def kept(scratch):
    """Every file of the home folder, the ledger unpacked, and all that the model was sent."""
    return b"\n".join([*(path.read_bytes() for path in scratch.home.rglob("*") if path.is_file()), recorded(scratch)])


def recorded(scratch):
    """The ledger and the requests alone: the home folder also has copies of the project's own files."""
    with closing(Store.open(Places.find(scratch.home)).db) as db:
        rows = db.execute("SELECT body FROM events UNION ALL SELECT data FROM blobs")
    sent = (str(request.body).encode() for request in scratch.model.requests)
    return b"\n".join([*(packing.unpack(data) for (data,) in rows), *sent])


def kill_supervisor(scratch):
    os.kill(int((scratch.home / "state/supervisor.pid").read_text()), signal.SIGKILL)
