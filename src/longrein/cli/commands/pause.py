"""`longrein pause`."""

from longrein.cli.screens import acting_on_a_task
from longrein.client import Client

command = acting_on_a_task(Client.pause, "Stop a task and all beneath it, to go on later.")
