"""Holds a proposed result against the schema that its role gives."""

from longrein.core.events import Proposed
from longrein.core.role import Role


def misfit(role: Role, proposal: Proposed) -> str | None:
    if role.result is None or proposal.outcome in ("gave_up", "denied"):
        return None
    import jsonschema_rs

    def no_fetching(uri: str) -> None:
        raise ValueError(f"a result's schema cannot refer to {uri}")

    try:
        errors = list(jsonschema_rs.validator_for(role.result, retriever=no_fetching).iter_errors(proposal.result))
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        return f"The role's result schema is not valid: {str(error).splitlines()[0]}"
    found = (f"{'/'.join(map(str, ['result', *error.instance_path]))}: {error.message}" for error in errors[:5])
    return f"The result does not fit its schema: {'; '.join(found)}." if errors else None
