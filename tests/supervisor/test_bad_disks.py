import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from longrein.testing import call
from tests.calc import CHECK, DONE, FIX, GIVE_UP, run
from tests.supervisor.crashing import Gate


@pytest.fixture
def ballast(scratch):
    """Puts the state on a small tmpfs, which only the commands see. Filling this file fills the disk."""
    state = scratch.home / "state"
    state.mkdir()
    mount = 'mount -t tmpfs -o size=24m,mode=700 tmpfs "$0" && echo && cat'
    argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, state]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        enter = ["nsenter", f"--target={holder.pid}", "--user", "--mount", "--preserve-credentials"]
        plain = scratch.argv
        scratch.argv = lambda *args: [*enter, "env", f"--chdir={scratch.repo}", *plain(*args)]
        path = Path(f"/proc/{holder.pid}/root{state}/ballast")
        yield path
        path.unlink(missing_ok=True)
        scratch.cli("down")


def fill(path):
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


@pytest.mark.slow
@pytest.mark.parametrize("room_in_the_log", [False, True])
def test_a_full_disk_is_a_clear_error_and_work_goes_on_once_there_is_room(scratch, model, ballast, room_in_the_log):
    if room_in_the_log:
        # The store's log is then reused and need not grow, so it is the workspace that finds the disk full.
        scratch.json("up", exit=0)
        run(scratch, [call("shell", command="head -c 5000000 /dev/urandom"), GIVE_UP], "--no-check", exit=3)

    def script(request):
        told = [message.text for message in request.messages if message.role == "tool"]
        done = sum("interrupted" not in text and "No space" not in text for text in told)
        return [FIX, gate, DONE][done]

    gate = Gate(call("write", path="new.txt", content="new"))
    model.script(script)
    id = scratch.json("run", "Fix add", "--check", CHECK, "-d", exit=0)["id"]
    scratch.until(lambda: gate.arrived)
    scratch.until(lambda: "on the base" in scratch.cli("log", id).stdout)
    fill(ballast)
    gate.open()

    def has_met_the_full_disk():
        fill(ballast)  # Each box that closes gives a little back.
        return "nearly full" in scratch.cli("show", id).stdout or not room_in_the_log

    scratch.until(has_met_the_full_disk)
    refused = scratch.cli("run", "Another", "--no-check", "-d")
    if refused.returncode:
        assert "Traceback" not in refused.stderr and ("space" in refused.stderr or "full" in refused.stderr)
    assert "disk" in [alarm["kind"] for alarm in scratch.json("guard", exit=1)]
    ballast.unlink()
    # `show` starts nothing: the work must go on by itself.
    task = scratch.until(lambda: (task := scratch.json("show", id))["outcome"] and task)
    assert (task["outcome"], task["files"]) == ("delivered", ["calc.py", "new.txt"]), task
    assert scratch.json("audit", id, exit=0)["ok"]


def test_a_damaged_store_is_a_clear_error_and_is_left_as_it_is(scratch, client):
    id = run(scratch, [FIX, DONE], exit=0)["id"]
    scratch.cli("down")
    client.store.db.compact()
    client.close()
    store = scratch.home / "state/longrein.db"
    whole = store.read_bytes()
    store.write_bytes(damaged := whole[:4096] + b"\xff" * (len(whole) - 4096))
    for command in (["ls"], ["show", id], ["run", "Another", "--no-check", "-d"]):
        done = scratch.cli(*command)
        assert done.returncode == 1 and "is damaged" in done.stderr and "Traceback" not in done.stderr, command
    assert [alarm["kind"] for alarm in scratch.json("guard", exit=1)] == ["store"]
    scratch.cli("down")
    assert store.read_bytes() == damaged
    store.write_bytes(whole)
    assert scratch.json("audit", id, exit=0)["ok"]
