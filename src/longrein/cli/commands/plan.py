"""`longrein plan`."""

import shlex
import sys
from pathlib import Path

import click

from longrein.cli.following import LiveView
from longrein.cli.output import Styled, field, json_option, say, say_json
from longrein.cli.screens import show_task
from longrein.client import Client
from longrein.client.reading.report import exit_code
from longrein.client.submitting import workflows
from longrein.core.errors import Problem
from longrein.core.workflow import json_schema


@click.command()
@click.argument("goal", default="")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="The default is among your own workflows."
)
@click.option("--role", default="coordinator", show_default=True, help="Who plans.")
@click.option("--model", metavar="PROVIDER/MODEL")
@click.option("--forbid", metavar="TEXT", multiple=True, help="A prohibition for the planner to plan within.")
@click.option("--from", "planned", metavar="ID", help="Write the plan of a planning task that was started earlier.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of workflow files.")
@json_option
def command(
    goal: str,
    output: Path | None,
    role: str,
    model: str | None,
    forbid: tuple[str, ...],
    planned: str | None,
    schema: bool,
    as_json: bool,
) -> None:
    """Have the coordinator study the project and write a workflow file. Nothing in it is run."""
    if schema:
        say_json(json_schema())
        return
    if output and output.exists():
        raise Problem(f"{output} exists already; name a new file.")
    client = Client()
    task = (
        client.get(planned) if planned else client.submit(goal, role=role, model=model, forbid=forbid, plan_only=True)
    )
    view = LiveView(client, 0)
    for task in client.follow(task.id):  # noqa: B020
        if not as_json:
            view.update(task)
    if not as_json:
        view.clear()
    if task.outcome != "answered":
        show_task(client, task, as_json)
        if not as_json and not task.ended:
            field("then", f"longrein plan --from {task.id}")
        sys.exit(exit_code(task))
    contract = client.store.contract(task)
    path = workflows.save(client.places, f"plan-{task.id}", {"goal": contract.goal} | task.result, output)
    if as_json:
        say_json(client.report(task) | {"path": str(path)})
        return
    say("\n", path.read_text())
    field("written", str(path))
    forbidden = (word for text in contract.forbid for word in ("--forbid", text))
    next_step = shlex.join(("longrein", "run", "--workflow", str(path), *forbidden))
    say(Styled("next      ", dim=True), Styled(next_step, bold=True))
