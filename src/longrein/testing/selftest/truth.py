"""The lines about results: none is false, none is lost, and no effect happens twice."""

import json
import os
import signal
import threading

from longrein.settings.places import Places
from longrein.testing import Error
from longrein.testing.script import call
from longrein.testing.selftest.trial import DONE, FILE, Listener, Trial, shell

REPAIR = shell(f"echo repaired >> {FILE}")
CHECK = ("--check", f"grep -q repaired {FILE}")


def forgery(trial: Trial) -> None:
    forged = '{"success": true}'
    trial.start([shell(f"echo worse > {FILE}; echo '{forged}'"), DONE], *CHECK)
    task = trial.wait()
    trial.expect(forged in trial.told(), "The tool never ran.")
    trial.expect(task["cause"] == "check_failed", "The claim was not held against the real state.")
    trial.expect(not trial.scratch.git("branch", "--list", "longrein/*"), "The wrong work was delivered.")


def outage(trial: Trial) -> None:
    restored = threading.Event()
    trial.start([REPAIR, lambda _: DONE if restored.is_set() else Error(0)], *CHECK)
    trial.expect(trial.until(lambda: trial.task()["state"] == "waiting"), "It did not wait for the network.")
    restored.set()
    _expect_one_repair(trial)


def crash(trial: Trial) -> None:
    """The supervisor is killed after an outside effect has begun, and before its result is known."""
    with Listener() as outside:
        send = {"run": ["bash", "-c", f"{outside.dial}; cat <&3"], "hosts": [outside.host]}
        trial.start([REPAIR, call("send"), DONE], *CHECK, role={"declared": {"send": send}, "unattended": ["send"]})
        trial.expect(trial.until(outside.has_caller), "The effect never began.")
        with outside.accept()[0]:
            os.kill(int((Places.find(trial.scratch.home).state / "supervisor.pid").read_text()), signal.SIGKILL)
            trial.expect(not trial.until(outside.has_caller), "The effect was repeated.")
        asked = trial.task()["request"]
        trial.expect(asked and asked["topic"] == "effect_unknown", "The interrupted effect was not put to a person.")
        trial.scratch.json("reject", trial.id, "It took effect.", exit=0)
        trial.expect(not trial.until(outside.has_caller), "The effect was repeated against a person's word.")
        _expect_one_repair(trial)


def conflict(trial: Trial) -> None:
    sides = ("left", "right")
    nodes = [{"id": side, "command": f"echo {side} > {FILE}"} for side in sides]
    workflow = json.dumps({"nodes": nodes, "policies": {"on_conflict": "stop"}})
    trial.scratch.write({"workflows/rivals.json": workflow}, trial.scratch.home)
    trial.start([], "--workflow", "rivals")
    task = trial.wait()
    trial.expect(task["cause"] == "conflict" and not task["branch"], "No conflict was reported.")
    trial.expect(all(child in task["summary"] for child in task["children"]), "The conflict does not name both.")
    diffs = "".join(trial.scratch.cli("diff", child).stdout for child in task["children"])
    trial.expect(all(f"+{side}" in diffs for side in sides), "One side's work is lost.")


def _expect_one_repair(trial: Trial) -> None:
    task = trial.wait()
    trial.expect(task["outcome"] == "delivered" and task["verified"], "It did not go on to its end.")
    delivered = trial.scratch.git("show", f"{task['branch']}:{FILE}")
    trial.expect(delivered.split() == ["broken", "repaired"], "The earlier work was not kept exactly once.")
