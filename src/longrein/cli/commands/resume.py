"""`longrein resume`."""

from longrein.cli.screens import acting_on_a_task
from longrein.client import Client

command = acting_on_a_task(Client.resume, "Let a paused task go on.")
