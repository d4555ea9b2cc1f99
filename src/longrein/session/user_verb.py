"""Makes a verb of a user's plain function, and finds those that packages add."""

import asyncio
import dataclasses
import inspect
import logging
from collections.abc import Callable, Iterable
from typing import Any, get_type_hints, overload

import msgspec

from longrein.core.documents import nearest
from longrein.core.errors import Fault, Problem, StaleClaim, StoreFault
from longrein.core.events import Effect
from longrein.core.role import lists
from longrein.session.verb import DEFAULT_TIMEOUT_S, Result, Use, Verb, define
from longrein.settings import extensions

Function = Callable[..., Any]
log = logging.getLogger(__name__)


@overload
def verb(function: Function, /) -> Verb: ...
@overload
def verb(
    *,
    effect: Effect = ...,
    timeout_s: float = ...,
    idempotent: bool = ...,
    look_up: Function | None = ...,
    version: int = ...,
) -> Callable[[Function], Verb]: ...
def verb(
    function: Function | None = None,
    /,
    *,
    effect: Effect = "external",
    timeout_s: float = DEFAULT_TIMEOUT_S,
    idempotent: bool = False,
    look_up: Function | None = None,
    version: int = 1,
) -> Verb | Callable[[Function], Verb]:
    """The function's typed parameters are the arguments, and models read its docstring. It may be sync or async.

    It runs outside the box, so by default each call needs approval. A parameter of type `Use` is filled in by Longrein.
    `look_up` takes the same parameters, and returns the result of a call that was interrupted, or None if it had none.
    """

    def decorate(function: Function) -> Verb:
        hints = get_type_hints(function, include_extras=True)
        parameters = inspect.signature(function).parameters.values()
        for p in parameters:
            if p.name not in hints or p.kind not in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY):
                raise TypeError(f"The parameter `{p.name}` of {function.__name__} must be a named one, with a type.")
        if effect not in ("read", "workspace", "external"):
            raise TypeError(f"The effect of {function.__name__} must be `read`, `workspace` or `external`.")
        uses = [p.name for p in parameters if hints[p.name] is Use]

        async def run(use: Use, /, **arguments: Any) -> Result:
            try:
                return _result(await _called(function, dict.fromkeys(uses, use) | arguments))
            except Problem, Fault, StoreFault, StaleClaim, TimeoutError:
                raise
            except (Exception, SystemExit) as error:
                log.exception("The verb %s failed", function.__name__)
                return Result(f"{type(error).__name__}: {error}", "error")

        async def find(use: Use, /, **arguments: Any) -> Result | None:
            assert look_up
            found = await _called(look_up, dict.fromkeys(uses, use) | arguments)
            return None if found is None else _result(found)

        fields = [p.replace(annotation=hints[p.name]) for p in parameters if p.name not in uses]
        contract = {"timeout_s": timeout_s, "idempotent": idempotent, "look_up": look_up and find, "version": version}
        return define(function.__name__, function.__doc__, fields, run, effect, **contract)

    return decorate(function) if function else decorate


def installed(entry: str, built_in: Iterable[str]) -> dict[str, Verb]:
    """The verbs of installed packages that one entry of a role's list names. Each takes its entry point's name."""
    points, found = extensions.installed("verb"), {}
    for name in (name for name in points if lists([entry], name)):
        if not isinstance(made := extensions.load("verb", name), Verb):
            raise Problem(f"The verb `{name}` ({points[name].value}) lacks the decorator `longrein.verb`.")
        found[name] = dataclasses.replace(made, schema=msgspec.structs.replace(made.schema, name=name))
    if not found:
        raise Problem(f"The role lists `{entry}`, which is no verb{nearest(entry, [*built_in, *points])}")
    return found


async def _called(function: Function, arguments: dict[str, Any]) -> object:
    """Every task shares the loop, so a function that blocks gets a thread."""
    if inspect.iscoroutinefunction(function):
        return await function(**arguments)
    value = await asyncio.to_thread(function, **arguments)
    return await value if inspect.isawaitable(value) else value


def _result(value: object) -> Result:
    if isinstance(value, Result):
        return value
    return Result(value if isinstance(value, str | bytes) else "Done." if value is None else msgspec.json.encode(value))
