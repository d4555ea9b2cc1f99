"""A verb: a tool with a contract."""

import inspect
import posixpath
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_type_hints

import msgspec

from longrein.core.documents import convert
from longrein.core.events import CallStatus, Effect, Event, Refused, Step
from longrein.core.ports import VerbSchema
lazy from longrein.session.session import Session

DEFAULT_TIMEOUT_S = 120
# What a caller gets of one output: about 8,000 tokens.
MAX_SHOWN = 30_000


class Use(NamedTuple):
    """One call of a verb."""

    session: Session
    call: str
    # Whether the caller is a program, which needs no result cut into pages.
    whole: bool = False

    @property
    def key(self) -> str:
        """For idempotency: the same when this call is tried again after a crash, and different for any other."""
        return f"{self.session.task.id}-{self.call}"

    def path(self, written: str) -> str:
        """A path as the model wrote it, as the box sees it."""
        snapshot = self.session.contract.snapshot
        return "/" + posixpath.normpath(posixpath.join(snapshot.root, snapshot.folder, written)).lstrip("/")

    def in_project(self, written: str) -> str | None:
        """The same path from the top of the project, or None if it lies outside."""
        path, root = self.path(written), self.session.contract.snapshot.root
        return path[len(root) + 1 :] if f"{path}/".startswith(f"{root}/") else None


class Result(NamedTuple):
    output: str | bytes
    status: CallStatus = "ok"
    # A last line that stays in view however the output is cut.
    remark: str = ""
    exit_code: int | None = None
    dropped: int = 0
    # Recorded together with the call's end.
    events: tuple[Event, ...] = ()
    # PNG, JPEG, GIF or WebP files, for a model that accepts them.
    images: tuple[bytes, ...] = ()

    @property
    def data(self) -> bytes:
        return self.output.encode(errors="replace") if isinstance(self.output, str) else self.output

    def after(self, changes: Sequence[Event]) -> Result:
        """With the events of a checkpoint. A call that had a write undone counts as refused."""
        undone = [f"Undone: {event.what}, because {event.why}." for event in changes if isinstance(event, Refused)]
        remark = "\n".join(filter(None, (self.remark, *undone)))
        return self._replace(
            status="refused" if undone else self.status, remark=remark, events=(*self.events, *changes)
        )


def refusal(call: str, what: str, why: str) -> Result:
    refused = Refused(what, why, call)
    return Result(refused.words, "refused", events=(refused,))


Run = Callable[..., Awaitable[Result | Step]]


@dataclass(frozen=True)
class Verb:
    schema: VerbSchema
    # Checks the arguments and returns them as keywords for `run`; a Problem if they do not fit.
    parse: Callable[[dict[str, Any]], dict[str, Any]]
    # Called with a `Use` and the arguments. A verb that returns a parking step is called again on waking.
    run: Run
    effect: Effect
    version: int = 1
    # The argument that holds a path which the verb reads, or writes.
    reads: str | None = None
    writes: str | None = None
    timeout_s: float | None = DEFAULT_TIMEOUT_S
    # For an external effect: whether repeating it under `Use.key` is harmless, and how to find out if it happened.
    idempotent: bool = False
    look_up: Callable[..., Awaitable[Result | Step | None]] | None = None
    # Says what a call would do. It runs first: a failure stops the call, and a person who is asked sees the rest.
    rehearse: Callable[..., Awaitable[Result]] | None = None
    # For a verb whose effect depends on its arguments.
    effect_of: Callable[[dict[str, Any]], Effect] | None = None
    # The schema of its result, if that is JSON.
    returns: dict[str, Any] | None = None
    # Whether it makes calls of its own through the gate. After an interruption it runs again, and they do not.
    makes_calls: bool = False

    @property
    def name(self) -> str:
        return self.schema.name


def verb(effect: Effect, *, name: str | None = None, **contract: Any) -> Callable[[Run], Verb]:
    """Makes a verb of an async function. Its parameters after the `Use` are the arguments; models read its doc."""

    def decorate(function: Run) -> Verb:
        hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
        typed = [p.replace(annotation=hints[p.name]) for p in list(parameters.values())[1:]]
        return define(name or function.__name__, function.__doc__, typed, function, effect, **contract)

    return decorate


def define(
    name: str, doc: str | None, parameters: Sequence[inspect.Parameter], run: Run, effect: Effect, **contract: Any
) -> Verb:
    fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
    arguments = msgspec.defstruct("Arguments", fields, forbid_unknown_fields=True, kw_only=True)
    schema = VerbSchema(name, " ".join((doc or "").split()), json_schema(arguments))

    def parse(given: dict[str, Any]) -> dict[str, Any]:
        # Models often write null for an argument that they mean to leave out, and numbers as text.
        given = {key: value for key, value in given.items() if value is not None}
        return msgspec.structs.asdict(convert(given, arguments, f"The arguments of {name}", from_text=True))

    return Verb(schema, parse, run, effect, **contract)


def json_schema(kind: type) -> dict[str, Any]:
    """The schema of a type that does not hold itself, in the plain form that every provider takes."""
    schema = msgspec.json.schema(kind)
    definitions = schema.pop("$defs", {})

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        node = dict(node)
        if options := [option for option in node.pop("anyOf", ()) if option != {"type": "null"}]:
            node |= options[0] if len(options) == 1 else {"anyOf": [plain(option) for option in options]}
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | node
        if "properties" in node:
            node["properties"] = {key: plain(value) for key, value in node["properties"].items()}
        if isinstance(node.get("items"), dict):
            node["items"] = plain(node["items"])
        return {
            key: value for key, value in node.items() if key not in ("title", "discriminator") and value is not None
        }

    return plain(schema)
