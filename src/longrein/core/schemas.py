"""Holds a value against a JSON Schema that a role, a node or a server gives."""

from typing import Any

lazy import jsonschema_rs
lazy from jsonschema_rs import Validator

MAX_VIOLATIONS = 5


def validator(schema: dict[str, Any]) -> Validator:
    """A ValueError if the schema is not valid. Nothing that it refers to is fetched."""

    def no_fetching(uri: str) -> None:
        raise ValueError(f"a schema cannot refer to {uri}")

    try:
        return jsonschema_rs.validator_for(schema, retriever=no_fetching)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(str(error).splitlines()[0]) from None


def violations(schema: dict[str, Any], value: Any, name: str) -> str:
    """The first few ways in which the value does not fit. A ValueError if the schema itself is not valid."""
    errors = list(validator(schema).iter_errors(value))[:MAX_VIOLATIONS]
    return "; ".join(f"{'/'.join(map(str, [name, *error.instance_path]))}: {error.message}" for error in errors)
