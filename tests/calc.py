"""The small project that most tests work on, and the usual turns of a model that works on it."""

import re

from longrein.testing import call, finish

CALC = {
    "calc.py": "def add(a, b):\n    return a - b\n",
    "test_calc.py": (
        "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\n"
        'if __name__ == "__main__":\n    test_add()\n'
    ),
}
# The same test as `pytest -q` runs, without its start-up time.
CHECK = "python test_calc.py"
FIX = call("edit", path="calc.py", old="a - b", new="a + b")
WRONG_FIX = call("edit", path="calc.py", old="a - b", new="a * b")
DONE = finish("delivered", "Made add add.")
GIVE_UP = finish("gave_up", "Only looking.")


def shell(command, **more):
    return call("shell", command=command, **more)


def run(scratch, script, *options, exit=None, cwd=None):
    """Runs one task on this script, with CHECK unless the options say otherwise, and returns its report."""
    scratch.model.script(script)
    checks = () if {"--check", "--no-check"} & set(options) else ("--check", CHECK)
    return scratch.json("run", "Fix add", *checks, *options, exit=exit, cwd=cwd)


def results(scratch, *calls, options=(), cwd=None):
    """What the model is told for each of these calls, made one to a turn."""
    task = run(scratch, [*calls, GIVE_UP], "--no-check", *options, exit=3, cwd=cwd)
    assert task["outcome"] == "gave_up", task
    told = (message.text for message in scratch.model.requests[-1].messages if message.role == "tool")
    # The tests' own Python has Longrein as an editable install, and says in a box that its folder is missing.
    return [re.sub(r"(?m)^In .*/longrein\.pth: .*\n", "", text) for text in told]


def role(scratch, text, name="custom"):
    """Writes one of the user's own roles, and returns the options that choose it."""
    scratch.write({f"roles/{name}.yaml": text}, under=scratch.home)
    return ("--role", name)
