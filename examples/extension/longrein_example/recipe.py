"""A runner for a small language, with no model. The goal is the program:

replace "1.0" with "1.1" in VERSION
run "make docs"
"""

import json
import shlex

from longrein import Problem, Session, events


def parse(number: int, line: str) -> events.Call:
    match shlex.split(line):
        case ["replace", old, "with", new, "in", path]:
            verb, arguments = "edit", {"path": path, "old": old, "new": new}
        case ["run", command]:
            verb, arguments = "shell", {"command": command}
        case _:
            raise Problem(f"Line {number} is not a step: {line}")
    # With the same id every time, a step that is done is not run again after a crash or an approval.
    return events.Call(f"line-{number}", verb, json.dumps(arguments))


async def run(session: Session) -> events.Step:
    lines = enumerate(session.contract.goal.splitlines(), 1)
    calls = [parse(number, line) for number, line in lines if line.strip()]
    for call in calls:
        ended = await session.gate.call(call)
        if not isinstance(ended, events.CallEnded):
            return ended  # It needs a person. This function is called again once they have answered.
        if ended.status != "ok":
            return events.Ended("error", f"{call.id} failed: {ended.text}", "tool")
    return events.Proposed("delivered", f"Followed {len(calls)} steps.")
