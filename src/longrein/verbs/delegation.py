"""Starting other tasks: a few at once with `delegate`, or a graph of them with `plan`. One engine runs both."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.workflow import Intent, Node, Policies, Text, Workflow, parse
from longrein.core.workflow.graph import Graph
from longrein.core.workflow.handover import Handover, startable
from longrein.core.workflow.validation import validate
from longrein.session.progress import Answers
from longrein.session.session import Session
from longrein.session.verb import Result, Use, Verb, verb
from longrein.session.workflow import engine, hand_back, report

MAX_DELEGATED = 100
YES = ("", "y", "yes", "ok")
FORMAT = """\
{goal, intent?, nodes, policies?}. A node is {id, depends_on?, title, goal} with one of: `role` (a name, or \
{extends, ...} to narrow one); `type` (research, implementation, test: Longrein runs your checks, review: it must \
approve); `command` (shell, with no model; `expect: fail` if it must fail; `env`: {NAME: expression}); `approval` (a \
question for the user); `workflow`. It may add `checks`, `result` (a JSON Schema), `when` and `for_each` (JMESPath \
over ID.result or ID.state of upstream nodes), `on_failure` (the id of an upstream node to go back to), \
`max_attempts`, `timeout_s`, `optional`. A node sees its dependencies' results and merged work. `intent` is {summary, \
criteria: [{text, check? | node?}], non_goals, assumptions, questions}, and the user confirms it first. \
`policies` is {on_node_failed: stop | continue | ask_decision, max_attempts, review_every: {nodes}}."""


class Assignment(Struct, forbid_unknown_fields=True):
    role: Annotated[str | dict[str, Any], Meta(description="A name, or {extends: NAME, ...} to narrow that role.")]
    goal: Text
    checks: Annotated[tuple[Text, ...] | None, Meta(description="Commands that must pass on its work.")] = None


async def provide(session: Session) -> list[Verb]:
    if not {"delegate", "plan", "*"} & set(session.contract.role.verbs):
        return []
    # A task has one plan at a time, so the calls of one reply take turns.
    turn = asyncio.Lock()

    async def delegate(
        use: Use, tasks: Annotated[list[Assignment], Meta(min_length=1, max_length=MAX_DELEGATED)]
    ) -> Result | e.Step:
        async with turn:
            first = len(session.view(Graph).runs) + 1
            nodes = (Node(f"task-{n}", role=t.role, goal=t.goal, checks=t.checks) for n, t in enumerate(tasks, first))
            return await _carry_out(use, Workflow(tuple(nodes), policies=Policies("continue")), binding=False)

    async def plan(use: Use, workflow: Annotated[dict[str, Any], Meta(description=FORMAT)]) -> Result | e.Step:
        async with turn:
            return await _carry_out(use, parse(workflow, "The plan"), binding=True)

    roles = "; ".join(f"{name} ({role.description})" for name, role in startable(session.contract).items())
    delegate.__doc__ = (
        "Start these tasks in parallel, wait for them all, and get back what each did. Their changes are merged into "
        f"your workspace. Roles: {roles or 'none'}."
    )
    plan.__doc__ = (
        "Have Longrein run a workflow, and get back what each node did. If it fails, call this again with a better "
        f"one: finished nodes that you repeat unchanged are kept. Roles: {roles or 'none'}."
    )
    return [verb("read", timeout_s=None)(function) for function in (delegate, plan)]


async def _carry_out(use: Use, workflow: Workflow, *, binding: bool) -> Result | e.Step:
    """Called again at every wake. A `binding` plan must complete before its task may claim success."""
    session, graph = use.session, use.session.view(Graph)
    if not graph.plan or graph.plan.call != use.call:
        if graph.calling:
            return e.Waiting("its other tasks")
        if objection := _objection(use, workflow, binding=binding):
            return objection
        if binding and not workflow.intent:
            workflow = msgspec.structs.replace(workflow, intent=graph.intent)
        session.record(e.Planned(workflow, use.call, binding))
    if step := await engine.advance(session):
        return step
    failure, assessed = report.failure(graph), tuple(report.assessed(session, graph))
    if failure and graph.halt and graph.halt.by and graph.halt.choice == "stop":
        session.gate.end(
            e.Call(use.call, "plan" if binding else "delegate", ""), Result(failure.summary, "error", events=assessed)
        )
        return failure
    facts = {id: hand_back.of_node(session, vertex, session.contract.scope) for id, vertex in graph.vertices.items()}
    replan = " You are asked to plan again." if graph.halt and graph.halt.choice == "replan" else ""
    if replan and graph.halt:
        facts["the decision"] = {"by": graph.halt.by, "reason": graph.halt.reason}
    text = f"{report.tally(graph)}{replan}\n{hand_back.as_data(facts)}"
    return Result(text, "error" if failure else "ok", events=assessed)


def _objection(use: Use, workflow: Workflow, *, binding: bool) -> Result | e.Step | None:
    """What happens in place of running a new plan, if anything does."""
    session, handover, roles = use.session, Handover.of(use.session.contract), startable(use.session.contract)
    try:
        validate(workflow, roles, "The plan" if binding else "The tasks")
        if binding and (dropped := sorted(session.view(Graph).objectors - workflow.binding_reviews())):
            raise Problem(f"The plan must keep the review `{dropped[0]}`, which asked for changes.")
    except Problem as problem:
        beyond = [line for line in str(problem).splitlines() if "may be started" in line or "may only narrow" in line]
        refusals = tuple(e.Refused("start a task", line.removesuffix("."), use.call) for line in beyond)
        return Result(str(problem), "refused" if refusals else "invalid", events=refusals)
    if handover.plan_only:
        return e.Proposed("answered", f"A plan of {len(workflow.nodes)} nodes.", msgspec.to_builtins(workflow))
    if workflow.intent and not handover.confirmed and not session.task.parent:
        return _unconfirmed(use, workflow.intent)
    return None


def _unconfirmed(use: Use, intent: Intent) -> Result | e.Asked | None:
    session, id = use.session, f"intent/{use.call}"
    criteria = [c.text + (f" (check: {c.check})" if c.check else "") for c in intent.criteria]
    lists = {
        "criteria": criteria,
        "not goals": intent.non_goals,
        "assumed": intent.assumptions,
        "unclear": intent.questions,
    }
    details = {"intent": intent.summary} | {label: "; ".join(entries) for label, entries in lists.items() if entries}
    for asked, earlier in session.view(Answers).about("question"):
        if asked.details == details and earlier.approved and earlier.text.strip(" .!").lower() in YES:
            return None
    if not (answer := session.answer(id)):
        reason = "Is this what you want? Approve to start, or answer with corrections."
        return session.request(id, "question", reason, (), **details)
    return Result(f"The user did not confirm this intent, and nothing was started. They say: {answer.text}", "error")
