"""Looks for a value in all that Longrein keeps, and ends its supervisor as a power cut would."""

import os
import signal
from contextlib import closing, suppress

from longrein.settings.places import Places
from longrein.store import Store, packing


def kept(scratch, folder=""):
    """Every file of the home folder, the ledger unpacked, and all that the model was sent."""
    files = []
    for path in (scratch.home / folder).rglob("*"):
        with suppress(OSError):  # A folder, a socket, or what a live supervisor has just removed.
            files.append(path.read_bytes())
    return b"\n".join([*files, recorded(scratch)])


def recorded(scratch):
    """The ledger and the requests alone: the home folder also has copies of the project's own files."""
    with closing(Store.open(Places.find(scratch.home)).db) as db:
        rows = db.execute("SELECT body FROM events UNION ALL SELECT data FROM blobs")
    sent = (str(request.body).encode() for request in scratch.model.requests)
    return b"\n".join([*(packing.unpack(data) for (data,) in rows), *sent])


def kill_supervisor(scratch):
    os.kill(int((scratch.home / "state/supervisor.pid").read_text()), signal.SIGKILL)
