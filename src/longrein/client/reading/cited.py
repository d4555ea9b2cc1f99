"""A task's cited answer, as a document."""

import msgspec

from longrein.client.client import Client
from longrein.core import reports
from longrein.core.errors import Problem


def markdown(client: Client, id: str) -> str:
    task = client.get(id)
    if task.outcome != "answered" or not client.store.contract(task).sources:
        raise Problem(f"Task {task.id} has no checked report; see `longrein show {task.id}`.")
    try:
        return reports.markdown(task.title, msgspec.convert(task.result, reports.Report))
    except msgspec.ValidationError:
        raise Problem(f"The result of task {task.id} is not an answer with claims; see `longrein show`.") from None
