"""`longrein cancel`."""

from longrein.cli.screens import acting_on_a_task
from longrein.client import Client

command = acting_on_a_task(Client.cancel, "End a task and all beneath it. Its work so far is kept.")
