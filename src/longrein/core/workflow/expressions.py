"""The expressions of a workflow: JMESPath over what earlier nodes came to."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

lazy import jmespath

from longrein.core.errors import Problem

# What an expression can read of a node.
FACTS = ("state", "outcome", "summary", "result")
STATES = ("done", "skipped", "passed_over", "failed")
LITERALS = "text goes in 'quotes', and a number, true or false in `backticks`"
MAX_LENGTH = 1000
# In these, only the first part is read from the top; the rest is read from what that part gave.
_CHAINS = ("subexpression", "index_expression", "projection", "filter_projection", "value_projection", "pipe")


@lru_cache(maxsize=1024)
def paths(text: str) -> tuple[tuple[str, ...], ...]:
    """The leading names of all that an expression reads, such as `("review", "result", "verdict")`."""
    try:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"it is longer than {MAX_LENGTH:,} characters")
        return tuple(_paths(dict(jmespath.compile(text).parsed)))
    except (ValueError, RecursionError) as error:
        advice = f'An id with `-` or `.` in it needs double quotes, as in "my-node".result; {LITERALS}.'
        raise Problem(f"it is not valid JMESPath ({str(error).splitlines()[0].rstrip(':')}). {advice}") from None


@lru_cache(maxsize=1024)
def comparisons(text: str) -> tuple[tuple[tuple[str, ...], str], ...]:
    """Each plain path that a valid expression tests with `==` or `!=`, and the text that it is tested against."""
    return tuple(_comparisons(dict(jmespath.compile(text).parsed)))


def evaluate(text: str, facts: Mapping[str, Any]) -> Any:
    try:
        return jmespath.search(text, facts)
    except (ValueError, TypeError) as error:
        raise Problem(f"`{text}` cannot be worked out: {error}") from None


def _paths(part: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    kind, children = part["type"], part["children"]
    if kind in ("identity", "current"):
        raise ValueError("it must start from a node's id")
    if kind == "field":
        yield (part["value"],)
    elif kind in _CHAINS:
        found = list(_paths(children[0]))
        if kind == "subexpression" and children[0]["type"] == "field":
            for child in children[1:]:
                if child["type"] != "field":
                    break
                found[0] += (child["value"],)
        yield from found
    elif kind != "expref":
        for child in children:
            yield from _paths(child)


def _comparisons(part: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], str]]:
    children = part["children"]
    if part["type"] in ("and_expression", "or_expression", "not_expression"):
        for child in children:
            yield from _comparisons(child)
    elif part["type"] == "comparator" and part["value"] in ("eq", "ne"):
        for path, other in (children, children[::-1]):
            plain = path["type"] == "subexpression" and all(name["type"] == "field" for name in path["children"])
            if plain and other["type"] == "literal" and isinstance(other["value"], str):
                yield tuple(name["value"] for name in path["children"]), other["value"]
