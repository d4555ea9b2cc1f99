"""Finds all that is wrong with a workflow before any of it runs. Each error names its place."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, get_args

import msgspec

from longrein.core import schemas
from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.lifecycle import Outcome
from longrein.core.role import Role, inherit, widenings
from longrein.core.text import some
from longrein.core.workflow import KINDS, MAX_NESTING, MAX_NODES, POLICIES, TYPES, Node, Workflow, expressions

MAX_ERRORS = 20
# With any of these, a schema's `properties` are not all the fields that it describes.
_OPEN_ENDED = ("patternProperties", "allOf", "anyOf", "oneOf", "if", "$ref")


def validate(workflow: Workflow, roles: Mapping[str, Role], where: str) -> None:
    """`roles` are those that its author may start."""
    if sum(len(part.nodes) for part in workflow.within()) > MAX_NODES:
        raise Problem(f"{where}: it has more than {MAX_NODES:,} nodes.")
    errors = list(islice(_Rules(workflow, roles).errors(1), MAX_ERRORS))
    if errors:
        raise Problem("\n".join(f"{where}: {error}" for error in errors))


def role_of(node: Node, roles: Mapping[str, Role]) -> Role:
    """The role that a node runs as. One that is written in place can only narrow the one that it extends."""
    name = node.role_name
    if not name:
        raise Problem("a role written in place needs `extends`.")
    if name not in roles:
        raise Problem(_no_role(name, roles))
    role = ceiling = roles[name]
    if isinstance(node.role, dict):
        role = inherit(name, node.role, ceiling, "its role")
        wider = widenings(role, ceiling)
        # The task holds addresses and keys only for the models of the roles that were named.
        if role.models and not ceiling.models:
            wider.append(f"model: {some(role.models)}")
        if wider:
            raise Problem(f"its role may only narrow `{name}`, and adds {'; '.join(wider)}.")
    return msgspec.structs.replace(role, result=node.result) if node.result else role


def _no_role(name: str, roles: Mapping[str, Role]) -> str:
    return f"`{name}` is not a role that may be started here ({', '.join(roles) or 'none is'}){nearest(name, roles)}"


class _Rules:
    def __init__(self, workflow: Workflow, roles: Mapping[str, Role]) -> None:
        self.workflow, self.roles = workflow, roles
        self.nodes = {node.id: node for node in workflow.nodes}
        self.handlers = workflow.handlers()

    def errors(self, level: int) -> Iterator[str]:
        if broken := list(self._shape()):
            yield from broken
            return
        for node in self.workflow.nodes:
            found = (*self._kind(node), *self._flow(node), *self._expressions(node), *self._nested(node, level))
            yield from (f"node `{node.id}`: {error}" for error in found)
        yield from self._rest()

    def _shape(self) -> Iterator[str]:
        counts = Counter(node.id for node in self.workflow.nodes)
        yield from (f"node `{id}`: {count} nodes have this id." for id, count in counts.items() if count > 1)
        unknown = [(node.id, id) for node in self.workflow.nodes for id in node.depends_on if id not in self.nodes]
        for node, id in unknown[:MAX_ERRORS]:
            yield f"node `{node}`: it depends on `{id}`, which is no node{nearest(id, self.nodes)}"
        try:
            self.order = list(TopologicalSorter({id: n.depends_on for id, n in self.nodes.items()}).static_order())
        except CycleError as error:
            circle = some(error.args[1], 12).replace(", ", " → ")
            yield f"node `{error.args[1][0]}`: it is part of a cycle ({circle}). A loop is written with `on_failure`."

    def _kind(self, node: Node) -> Iterator[str]:
        kinds = [kind for kind in KINDS if getattr(node, kind) not in (None, False)]
        narrows_its_type = isinstance(node.role, dict) and node.role_name == TYPES.get(node.type or "")
        if len(kinds) != 1 and kinds != ["role", "command"] and not (kinds == ["type", "role"] and narrows_its_type):
            yield f"it must have exactly one of {', '.join(KINDS)}, and has {' and '.join(kinds) or 'none'}."
            return
        if not node.command and (node.env or node.expect != "pass"):
            yield "only a command can have `env` or `expect`."
        if node.approval and (node.checks or node.result):
            yield "an approval cannot have `checks` or a `result`."
        if (node.approval or node.workflow) and node.timeout_s:
            yield "an approval or a workflow cannot have `timeout_s`."
        if isinstance(node.for_each, tuple) and None in node.for_each:
            yield "an item of `for_each` cannot be null."
        if node.result:
            yield from _schema_errors(node.result)
            if node.reviews and "verdict" not in node.result.get("required", ()):
                yield "a review's `result` must require a `verdict`."
        if node.role_name is not None:
            try:
                if role_of(node, self.roles).runner != "command" and node.command:
                    yield "it has both `role` and `command`, which only a role whose runner is `command` allows."
            except Problem as problem:
                yield str(problem)

    def _flow(self, node: Node) -> Iterator[str]:
        if not (target := node.jump):
            return
        if target not in self.nodes:
            choices = f"a node's id or one of {', '.join(POLICIES)}"
            yield f"`on_failure` is `{target}`, and must be {choices}{nearest(target, [*self.nodes, *POLICIES])}"
        elif target == node.id or (node.id in self.handlers):
            yield "`on_failure` cannot jump to the node itself, or from a node that is jumped to; use `max_attempts`."
        elif target not in self.handlers and not self._upstream(target, node):
            yield f"`on_failure` must name a node upstream of it, or one that nothing depends on, and not `{target}`."
        elif target in self.handlers:
            for id in self.nodes[target].depends_on:
                if id != node.id and not self._upstream(id, node):
                    yield f"it jumps to `{target}`, which depends on `{id}`, and that may not have run by then."

    def _expressions(self, node: Node) -> Iterator[str]:
        for key, text in node.expressions.items():
            try:
                paths = expressions.paths(text)
            except Problem as problem:
                yield f"`{key}`: {problem}"
                continue
            for id, *rest in paths:
                if id == "item" and key.startswith("env") and (node.for_each is not None or node.item is not None):
                    continue
                if id not in self.nodes:
                    yield f"`{key}` reads `{id}`, which is no node ({expressions.LITERALS}){nearest(id, self.nodes)}"
                elif not self._upstream(id, node):
                    yield f"`{key}` reads `{id}`, which is not upstream of it; add it to `depends_on`."
                elif rest and rest[0] not in expressions.FACTS:
                    yield f"`{key}` reads `{id}.{rest[0]}`, and a node has only {', '.join(expressions.FACTS)}."
                elif rest[:1] == ["result"]:
                    for depth, name in enumerate(rest[1:], 1):
                        if (fields := _fields(self._schema(id, rest[1:depth]))) and name not in fields:
                            yield f"`{key}` reads `{name}`, which the result of `{id}` lacks{nearest(name, fields)}"
            for path, value in expressions.comparisons(text):
                if (possible := self._values(*path)) and value not in possible:
                    listed = ", ".join(map(str, possible))
                    yield f"`{key}` compares `{'.'.join(path)}` with `{value}`, and it can only be one of: {listed}."

    def _schema(self, id: str, names: Sequence[str]) -> Any:
        """What is declared of a node's result, or of these nested fields of it."""
        node = self.nodes[id]
        role = self.roles.get(node.role_name or "")
        in_place = node.role.get("result") if isinstance(node.role, dict) else None
        schema = (node.result or in_place or (role and role.result)) if node.for_each is None else None
        for name in names:
            schema = _fields(schema).get(name)
        return schema

    def _values(self, id: str, *rest: str) -> list[Any]:
        """All that this part of a node can be, where that is a closed set."""
        match rest if id in self.nodes else ():
            case ("state",):
                return list(expressions.STATES)
            case ("outcome",):
                return list(get_args(Outcome))
            case ("result", *names):
                field = self._schema(id, names)
                return field["enum"] if isinstance(field, dict) and isinstance(field.get("enum"), list) else []
        return []

    def _nested(self, node: Node, level: int) -> Iterator[str]:
        if isinstance(node.workflow, str):
            yield "write the nested workflow out in place; only a file can name another."
        elif node.workflow and level >= MAX_NESTING:
            yield f"workflows are nested more than {MAX_NESTING} deep."
        elif node.workflow:
            yield from _Rules(node.workflow, self.roles).errors(level + 1)

    def _rest(self) -> Iterator[str]:
        policies, intent = self.workflow.policies, self.workflow.intent
        needed = {"policies.decided_by": policies.decided_by}
        if cadence := policies.review_every:
            needed["policies.review_every"] = "reviewer"
            if not (cadence.nodes or cadence.minutes):
                yield "policies.review_every: give `nodes` or `minutes`."
        for number, criterion in enumerate(intent.criteria if intent else (), 1):
            needed[f"criterion {number}"] = criterion.check and "command"
            if criterion.node and criterion.node not in self.nodes:
                yield f"criterion {number}: `{criterion.node}` is no node{nearest(criterion.node, self.nodes)}"
        for place, name in needed.items():
            if name and name.lower() not in self.roles:
                yield f"{place}: {_no_role(name.lower(), self.roles)}"

    def _upstream(self, id: str, node: Node) -> bool:
        return id in node.depends_on or bool(self._ancestors[node.id][1] & self._ancestors[id][0])

    @cached_property
    def _ancestors(self) -> dict[str, tuple[int, int]]:
        """For each node, a bit of its own and the bits of all that is upstream of it."""
        found: dict[str, tuple[int, int]] = {}
        for number, id in enumerate(self.order):
            above = 0
            for other in self.nodes[id].depends_on:
                above |= found[other][0] | found[other][1]
            found[id] = (1 << number, above)
        return found


def _fields(schema: Any) -> dict[str, Any]:
    """The fields that a schema names, each with its own. Empty if there may be any."""
    if not isinstance(schema, dict) or not schema.keys().isdisjoint(_OPEN_ENDED):
        return {}
    named, required = schema.get("properties"), schema.get("required", [])
    if not isinstance(named, dict) or not isinstance(required, list):
        return {}
    return {str(name): {} for name in required} | named


def _schema_errors(schema: dict[str, Any]) -> Iterator[str]:
    try:
        schemas.validator(schema)
    except ValueError as error:
        yield f"`result` is not a valid JSON Schema: {error}"
