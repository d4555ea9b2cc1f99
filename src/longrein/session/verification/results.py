"""Holds a proposed result against the schema of its role."""

from longrein.core.events import Proposed
from longrein.core.role import Role
from longrein.core.schemas import violations


def misfit(role: Role, proposal: Proposed) -> str | None:
    if role.result is None or proposal.outcome in ("gave_up", "denied"):
        return None
    try:
        found = violations(role.result, proposal.result, "result")
    except ValueError as error:
        return f"The role's result schema is not valid: {error}"
    return f"The result does not fit its schema: {found}." if found else None
