import getpass
import os
import pty
import subprocess
import threading

from tests.calc import DONE, FIX, role, run, shell


def test_a_steer_that_crosses_a_finish_is_still_heard(scratch, model):
    asked, steered = threading.Event(), threading.Event()

    def finishing(_):
        asked.set()
        steered.wait(60)
        return DONE

    id = run(scratch, [FIX, finishing, shell("echo x > NOTES"), DONE], "-d")["id"]
    assert asked.wait(60)
    assert scratch.cli("steer", id, " ").returncode == 2
    scratch.json("steer", id, "Also write NOTES.")
    steered.set()
    assert scratch.json("wait", id, exit=0)["files"] == ["NOTES", "calc.py"]
    assert "Also write NOTES." in model.requests[2].last
    assert "already ended" in scratch.cli("steer", id, "More").stderr


def test_a_person_takes_over_at_a_terminal_and_the_agent_goes_on_from_their_changes(scratch, model):
    narrow = role(scratch, "extends: builder\nwrite: [calc.py]")
    id = run(scratch, [FIX, shell("sleep 600"), DONE], *narrow, "--protect", "test_calc.py", "-d")["id"]
    scratch.until(lambda: len(scratch.events(id, "call_started")) == 2)
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen(scratch.argv("takeover", id), cwd=scratch.repo, env=scratch.env, **terminal) as takeover:
        screen = b""
        while b"(box)" not in screen:
            screen += os.read(ours, 4096)
        assert scratch.json("show", id)["state"] == "paused"
        os.write(ours, b"grep return calc.py > by-hand; rm test_calc.py; exit\n")
        while b"Not kept: test_calc.py" not in screen:
            screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    task = scratch.json("wait", id, exit=0)
    assert (takeover.returncode, task["files"]) == (0, ["by-hand", "calc.py"])
    checkpoints = [(event.get("by"), event["files"]) for event in scratch.events(id, "checkpoint")]
    assert checkpoints == [(None, ["calc.py"]), (getpass.getuser(), ["by-hand"])]
    assert "changed by-hand myself" in model.requests[-1].last and "+    return a + b" in model.requests[-1].last
