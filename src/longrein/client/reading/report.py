"""A task as the outside sees it: the JSON that every front prints."""

from typing import Any

import msgspec

from longrein.core.lifecycle import ENDINGS, EXIT_NEEDS_A_PERSON
from longrein.core.task import Task
from longrein.store import Store


def report(store: Store, task: Task) -> dict[str, Any]:
    spend, request = store.spend(task), task.request
    return {
        "id": task.id,
        "state": task.state,
        "outcome": task.outcome,
        "cause": task.cause,
        "summary": task.summary,
        "result": task.result,
        "role": task.role,
        "branch": task.branch,
        "files": list(task.files),
        "waiting_on": task.waiting_on,
        "children": [id for (id,) in store.db.run("child_ids", id=task.id)],
        "verified": task.verified,
        "checks": msgspec.to_builtins(task.checks),
        "refusals": [msgspec.structs.asdict(refusal) for refusal in task.refusals],
        "usage": {
            "requests": spend.requests,
            "input_tokens": spend.input_tokens,
            "output_tokens": spend.output_tokens,
            "usd": None if spend.unpriced else round(spend.usd, 6),
            "seconds": round(spend.seconds, 3),
        },
        "caveats": list(task.caveats),
        "criteria": msgspec.to_builtins(task.criteria),
        "request": request and msgspec.structs.asdict(request),
        **{key: getattr(task, key) for key in _AS_THEY_ARE},
    }


_AS_THEY_ARE = ("title", "commit", "url", "parent", "name", "project", "key", "holder", "wake_at", "created", "updated")


def exit_code(task: Task) -> int:
    """For a task that was followed until it ended, or until it or one beneath it needed a person."""
    return ENDINGS[task.outcome].exit_code if task.outcome else EXIT_NEEDS_A_PERSON
