"""A workflow: a plan written as data. These types are also the source of the published JSON Schema."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from longrein.core.documents import convert

# A larger graph takes seconds to read and validate; `for_each` and nesting say the same in less.
MAX_NODES = 20_000
MAX_NESTING = 8
MAX_ATTEMPTS = 20
# For a node that jumps on failure and has no `max_attempts`: with one attempt there would be no loop.
LOOP_ATTEMPTS = 3
TYPES = {"research": "researcher", "implementation": "builder", "test": "tester", "review": "reviewer"}
KINDS = ("type", "role", "command", "approval", "workflow")
# The role whose reach a command has, unless its node names another.
COMMAND_ROLE = "command"
# Starts the id of a criterion's check. No id that is written can hold a colon.
CRITERION = "criterion:"
_HOLD_PARTS = ("nodes", "policies", "intent", "workflow")

Policy = Literal["stop", "continue", "ask_decision"]
POLICIES: tuple[Policy, ...] = get_args(Policy)
Id = Annotated[str, Meta(pattern=r"^\w[\w.-]*$(?!\n)", max_length=100)]
Text = Annotated[str, Meta(pattern=r"\S")]
Attempts = Annotated[int, Meta(ge=1, le=MAX_ATTEMPTS)]
Variable = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$(?!\n)")]


class Part(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Node(Part, frozen=True):
    """One task. It has one of `type`, `role`, `command`, `approval` or `workflow`."""

    id: Id
    depends_on: tuple[str, ...] = ()
    type: Literal["research", "implementation", "test", "review"] | None = None
    role: Text | dict[str, Any] | None = None
    command: Text | None = None
    approval: Text | bool | None = None
    workflow: Text | Workflow | None = None
    title: str = ""
    goal: str = ""
    status: str = ""
    checks: tuple[Text, ...] | None = None
    result: dict[str, Any] | None = None
    when: Text | None = None
    for_each: Text | tuple[Any, ...] | None = None
    item: Any = None
    env: dict[Variable, Text] = {}
    expect: Literal["pass", "fail"] = "pass"
    on_failure: str | None = None
    max_attempts: Attempts | None = None
    timeout_s: Annotated[float, Meta(gt=0, le=1e7)] | None = None
    optional: bool = False

    @property
    def role_name(self) -> str | None:
        """The role that it runs as, or extends. An approval and a workflow have none."""
        if self.role is not None:
            return (self.role if isinstance(self.role, str) else str(self.role.get("extends", ""))).lower()
        return TYPES[self.type] if self.type else COMMAND_ROLE if self.command else None

    @property
    def reviews(self) -> bool:
        return self.role_name == TYPES["review"]

    @property
    def holds_review(self) -> bool:
        inside = self.workflow.nodes if isinstance(self.workflow, Workflow) else ()
        return self.reviews or any(node.holds_review for node in inside)

    @property
    def jump(self) -> str | None:
        return None if self.on_failure in POLICIES else self.on_failure

    @property
    def expressions(self) -> dict[str, str]:
        """Each expression, by the key that holds it."""
        written = {"when": self.when, "for_each": self.for_each} | {f"env.{k}": v for k, v in self.env.items()}
        return {key: text for key, text in written.items() if isinstance(text, str)}

    def does_the_same_as(self, other: Node) -> bool:
        keys = (*KINDS, "goal", "checks", "result", "for_each", "item", "env", "expect")
        return all(getattr(self, key) == getattr(other, key) for key in keys)


class Cadence(Part, frozen=True):
    """How often an independent reviewer compares the evidence so far with the intent."""

    nodes: Annotated[int, Meta(gt=0)] | None = None
    minutes: Annotated[float, Meta(gt=0)] | None = None


class Policies(Part, frozen=True):
    """What the program does about failures, conflicts and drift."""

    on_node_failed: Policy = "stop"
    on_conflict: Literal["ask_decision", "resolve", "stop"] = "ask_decision"
    max_attempts: Attempts | None = None
    decided_by: Text | None = None
    review_every: Cadence | None = None
    max_parallel: Annotated[int, Meta(gt=0, le=MAX_NODES)] = 256


class Criterion(Part, frozen=True):
    """Something that must be true in the end. Its evidence is a `check` on the merged work, or a `node`."""

    text: Text
    check: Text | None = None
    node: str | None = None


class Intent(Part, frozen=True):
    """The goal as the planner understood it, for a person to confirm."""

    summary: Text
    criteria: tuple[Criterion, ...] = ()
    non_goals: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    questions: tuple[str, ...] = ()


class Workflow(Part, frozen=True):
    """A graph of tasks that Longrein runs. `id` and `status` are labels."""

    nodes: Annotated[tuple[Node, ...], Meta(min_length=1, max_length=MAX_NODES)]
    goal: str = ""
    description: str = ""
    intent: Intent | None = None
    policies: Policies = Policies()
    schema: Literal[1] = 1
    id: str = ""
    status: str = ""
    schema_address: str = msgspec.field(default="", name="$schema")

    def within(self) -> Iterator[Workflow]:
        """This one and all that are nested in it."""
        yield self
        for node in self.nodes:
            if isinstance(node.workflow, Workflow):
                yield from node.workflow.within()

    def all_nodes(self) -> tuple[Node, ...]:
        """The nodes as written, then one for each criterion's check, which runs after them all."""
        if not self.intent:
            return self.nodes
        handlers = self.handlers()
        after = tuple(node.id for node in self.nodes if node.id not in handlers)
        return self.nodes + tuple(
            Node(evidence_node(number, criterion) or "", after, command=criterion.check, title=criterion.text)
            for number, criterion in enumerate(self.intent.criteria, 1)
            if criterion.check
        )

    def handlers(self) -> set[str]:
        """The nodes that run only when another fails: those jumped to that nothing depends on."""
        targets = {node.jump for node in self.nodes if node.jump}
        return targets - {id for node in self.nodes for id in node.depends_on} if targets else targets

    def role_names(self) -> list[str]:
        names: list[str | None] = []
        for workflow in self.within():
            names += (node.role_name for node in workflow.all_nodes())
            if workflow.policies.decided_by:
                names.append(workflow.policies.decided_by.lower())
            if workflow.policies.review_every:
                names.append(TYPES["review"])
        return [name for name in dict.fromkeys(names) if name]

    def binding_reviews(self) -> set[str]:
        """The nodes with a review that is sure to run, and that must approve."""
        handlers = self.handlers()
        sure = (node for node in self.nodes if not node.when and node.for_each is None and not node.optional)
        return {
            node.id
            for node in sure
            if node.reviews or (isinstance(node.workflow, Workflow) and node.workflow.binding_reviews())
        } - handlers

    def attempts(self, node: Node) -> int:
        return node.max_attempts or self.policies.max_attempts or (LOOP_ATTEMPTS if node.jump else 1)


def parse(written: Any, where: str) -> Workflow:
    return convert(_without_blanks(written), Workflow, where)


def _without_blanks(part: Any) -> Any:
    """People leave a key blank, and models write null, for one that they mean to leave out."""
    if isinstance(part, list):
        return list(map(_without_blanks, part))
    if not isinstance(part, dict):
        return part
    given = {key: value for key, value in part.items() if value is not None}
    return given | {key: _without_blanks(given[key]) for key in _HOLD_PARTS if key in given}


def evidence_node(number: int, criterion: Criterion) -> str | None:
    return f"{CRITERION}{number}" if criterion.check else criterion.node


def json_schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    schema: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(msgspec.json.schema(Workflow)))
    return {"$schema": dialect, "title": "Longrein workflow", **schema}
