"""Holds a value against a schema that a role or a server gives."""

from typing import Any

from longrein.core.events import Proposed
from longrein.core.role import Role


def misfit(role: Role, proposal: Proposed) -> str | None:
    if role.result is None or proposal.outcome in ("gave_up", "denied"):
        return None
    try:
        found = violations(role.result, proposal.result, "result")
    except ValueError as error:
        return f"The role's result schema is not valid: {error}"
    return f"The result does not fit its schema: {found}." if found else None


def violations(schema: dict[str, Any], value: Any, name: str) -> str:
    """The first few ways in which the value does not fit. A ValueError if the schema itself is not valid."""
    import jsonschema_rs

    def no_fetching(uri: str) -> None:
        raise ValueError(f"a schema cannot refer to {uri}")

    try:
        errors = list(jsonschema_rs.validator_for(schema, retriever=no_fetching).iter_errors(value))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(str(error).splitlines()[0]) from None
    return "; ".join(f"{'/'.join(map(str, [name, *error.instance_path]))}: {error.message}" for error in errors[:5])
