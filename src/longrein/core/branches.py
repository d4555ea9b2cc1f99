"""The name of the branch that a task delivers to, which is known from its start."""

import re

from longrein.core.contract import Contract
from longrein.core.task import Task

SLUG_LENGTH = 32


def branch_name(contract: Contract, task: Task) -> str:
    slug = "-".join(re.findall("[a-z0-9]+", task.title.lower()[:SLUG_LENGTH]))
    return contract.branch or f"longrein/{slug}-{task.id}".replace("/-", "/")
