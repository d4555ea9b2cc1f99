"""Hands over a task, prints its calls as they happen, and decides its requests. Run it in a project's folder.

python submit.py "Fix add" "pytest -q"
"""

import sys

from longrein import Client, events

goal, check = sys.argv[1:]
with Client() as client:
    task = client.submit(goal, checks=[check])
    seen = 0
    while not task.ended:
        for entry in client.stream(task.id, after=seen):
            seen = entry.seq
            if isinstance(entry.event, events.CallStarted):
                print(entry.event.verb)
        task = client.get(task.id)
        if task.request and task.request.details.get("verb") == "edit":
            client.approve(task.id)
        elif not task.ended:
            task = client.cancel(task.id)
    print(task.outcome, task.branch)
