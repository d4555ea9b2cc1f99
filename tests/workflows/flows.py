"""How the tests of workflows write one, run it, and look at its nodes."""

import json

from longrein.client import Client
from longrein.testing import call, finish

APPROVE = finish("answered", "Fine.", result={"verdict": "approve"})
OBJECT = finish("answered", "Not yet.", result={"verdict": "request_changes", "findings": ["add lacks a docstring"]})
ANSWER = finish("answered", "Looked.", result="It subtracts.")


def node(id, *after, **keys):
    return {"id": id, "depends_on": list(after), **keys}


def written(scratch, nodes, **keys):
    path = scratch.home / "flow.json"
    path.write_text(json.dumps({"nodes": nodes, **keys}))
    return str(path)


def flow(scratch, nodes, *options, exit, **keys):
    checks = () if "--check" in options else ("--no-check",)
    return scratch.json("run", "--workflow", written(scratch, nodes, **keys), *checks, *options, exit=exit)


def children(scratch, task):
    """By name, in the order that they were started."""
    with Client(scratch.repo, home=scratch.home) as client:
        return {child.name: child for child in map(client.get, client.report(client.get(task["id"]))["children"])}


def decide(scratch, task, choice, *, exit):
    scratch.json("answer", task["id"], choice, exit=0)
    return scratch.json("wait", task["id"], exit=exit)


def delegate(*tasks):
    return call("delegate", tasks=[{"role": role, "goal": goal} for role, goal in tasks])


def writes(path, content):
    return [call("write", path=path, content=content), finish("delivered", f"Wrote {path}.")]


def subjects(scratch, task):
    return scratch.git("log", "--reverse", "--format=%s", f"HEAD..{task['branch']}").splitlines()
