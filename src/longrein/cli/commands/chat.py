"""`longrein chat`."""

import sys
from contextlib import suppress
from typing import Any

import click

from longrein.cli.following import EXIT_INTERRUPTED, LiveView
from longrein.cli.output import Styled, complain, json_option, say, say_json
from longrein.cli.screens import show_diff, show_request, show_task
from longrein.client import Client
from longrein.client.reading.report import exit_code
from longrein.core import chat
from longrein.core import events as e
from longrein.core.errors import Problem
from longrein.core.task import Task
from longrein.core.text import plain

HELP = "/finish verifies and delivers · /handoff [TEXT] lets it finish alone · /diff · /cancel · /leave or Ctrl-D"


class Left(Exception):
    """The person has gone, and the task stays."""


@click.command()
@click.argument("message", default="")
@click.option("--resume", "id", metavar="ID", help="Go on with a chat that you left.")
@click.option("--role", metavar="ROLE", help="Who you talk to. The default is builder.")
@click.option("--model", metavar="PROVIDER/MODEL")
@click.option("--check", "checks", metavar="CMD", multiple=True, help="Must pass on the result. Repeatable.")
@click.option("--no-check", is_flag=True, help="Run no check; the result is not verified.")
@click.option("--budget", metavar="USD", type=float, help="For the whole chat.")
@json_option
def command(message: str, id: str | None, as_json: bool, **given: Any) -> None:
    """Talk to a role in its box, with approvals inline. Leave and resume, or hand it off to finish unattended."""
    client, options = Client(), {name: value for name, value in given.items() if value not in (None, (), False)}
    if id and (message or options):
        raise Problem("--resume takes no message and no other option: the chat goes on as it was.")
    screen = Screen(client, as_json)
    try:
        task = screen.reopen(id) if id else screen.open(message, options)
    except Left, KeyboardInterrupt:
        return
    try:
        screen.converse(task)
    except (Left, KeyboardInterrupt) as leaving:
        task = client.get(task.id)
        if as_json:
            say_json(client.report(task))
        say(f"\nThe task is kept. `longrein chat --resume {task.id}` comes back to it.", err=True)
        sys.exit(0 if isinstance(leaving, Left) else EXIT_INTERRUPTED)
    show_task(client, task := client.get(task.id), as_json)
    sys.exit(exit_code(task))


class Screen:
    """With `quiet`, standard output is kept for the task's JSON."""

    def __init__(self, client: Client, quiet: bool) -> None:
        self._client, self._quiet, self._seen = client, quiet, 0
        if sys.stdin.isatty():
            with suppress(ImportError):
                import readline  # noqa: F401  Importing it gives `input` line editing and history.

    def open(self, message: str, options: dict[str, Any]) -> Task:
        say(Styled(HELP, dim=True), err=self._quiet)
        while (message := message or self._read("> ")) == "/help":
            say(Styled(HELP, dim=True), err=self._quiet)
            message = ""
        if message.split()[0] in ("/leave", "/cancel", "/finish", "/diff", chat.HAND_OFF):
            raise Left
        task = self._client.submit(message, chat=True, **options)
        say(Styled(f"{task.id}  {task.role}", dim=True), err=self._quiet)
        return task

    def reopen(self, id: str) -> Task:
        task = self._client.get(id)
        contract = self._client.store.contract(task)
        if contract.role.runner != "chat":
            raise Problem(f"Task {task.id} is not a chat; `longrein wait {task.id}` follows it.")
        say(Styled(f"{HELP}\n", dim=True), f"> {contract.goal}", err=self._quiet)
        for entry in self._client.store.entries(task.id, 0):
            self._seen, event = entry.seq, entry.event
            if isinstance(event, e.Asked) and event.topic == chat.TOPIC and event != task.request:
                say(f"\n{event.reason}\n", err=self._quiet)
            elif isinstance(event, e.Answered) and event.id.startswith(f"{chat.TOPIC}/"):
                say(f"> {event.text}", err=self._quiet)
        return self._client.resume(id) if task.state == "paused" else task

    def converse(self, task: Task) -> None:
        """Returns when the task has ended."""
        client, view = self._client, LiveView(self._client, self._seen)
        while True:
            for task in client.follow(task.id):  # noqa: B020
                if not self._quiet:
                    view.update(task)
            if not self._quiet:
                view.clear()
            if task.ended:
                return
            try:
                for waiting in client.needing_a_person(task)[:1]:
                    self._take_turn(waiting)
            except Problem as problem:
                complain(str(problem))

    def _take_turn(self, task: Task) -> None:
        client, request = self._client, task.request
        if not request:
            say(f"{task.id} is {task.state}: {task.waiting_on}", err=True)
            raise Left
        if talking := request.topic == chat.TOPIC:
            say(f"\n{request.reason}\n", err=self._quiet)
        elif self._quiet:
            say(f"{request.reason} {request.details}", err=True)
        else:
            show_request(task, named=bool(task.parent))
        in_words = talking or request.topic == "question" or request.choices
        prompt = f"{'|'.join(request.choices)}> " if in_words else "Approve? yes, always, or no [REASON]> "
        while True:
            line = self._read(prompt)
            word, _, rest = line.partition(" ")
            # Someone else may have answered meanwhile, and a yes must never reach a request that was not shown.
            if word != "/leave" and client.get(task.id).request != request:
                raise Problem("That was answered from elsewhere meanwhile, so your line was not sent.")
            match word.lower():
                case "/leave":
                    raise Left
                case "/diff" if not self._quiet:
                    show_diff(client.diff(task.id))
                    continue
                case "/cancel":
                    client.cancel(task.root)
                case "/finish" | chat.HAND_OFF if talking:
                    client.answer(task.id, f"{chat.HAND_OFF} {rest}".strip())
                    if word.lower() == chat.HAND_OFF:
                        raise Left
                case _ if word.startswith("/") and word[1:].isalpha():
                    say(Styled(HELP, dim=True), err=self._quiet)
                    continue
                case _ if in_words:
                    client.answer(task.id, line)
                case "y" | "yes" | "always" if not rest:
                    client.approve(task.id, always=word.lower() == "always")
                case "n" | "no":
                    client.reject(task.id, rest)
                case _:
                    continue
            return

    def _read(self, prompt: str) -> str:
        """A line that is not blank. One that ends in a backslash goes on in the next."""
        text = ""
        while not text.strip() or text.endswith("\\"):
            text, shown = (f"{text[:-1]}\n", "… ") if text.strip() else ("", plain(prompt))
            if self._quiet:
                say(shown, err=True, end="")
            try:
                text += input("" if self._quiet else shown).removeprefix("\ufeff").rstrip("\r")
            except EOFError:
                raise Left from None
            if not sys.stdin.isatty():
                say(text, err=self._quiet)
        return text.encode(errors="replace").decode().strip()
