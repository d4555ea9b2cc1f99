"""Writes the systemd user units: one keeps the supervisor up, and a timer apart from it runs the guard."""

import os
import sys
from pathlib import Path

import platformdirs

from longrein.settings.places import Places

ENABLE = "systemctl --user daemon-reload && systemctl --user enable --now longrein.service longrein-guard.timer"

SUPERVISOR = """\
[Unit]
Description=Longrein's supervisor
StartLimitIntervalSec=0

[Service]
ExecStart={longrein} up --foreground
{environment}
Restart=on-failure
RestartSec=1
# The supervisor stops its own boxes, after keeping their work.
KillMode=mixed
# A command that runs out of memory fails by itself.
OOMPolicy=continue

[Install]
WantedBy=default.target
"""
GUARD = """\
[Unit]
Description=Longrein's guard

[Service]
Type=oneshot
ExecStart={longrein} guard --quiet --notify
{environment}
"""
TIMER = """\
[Unit]
Description=Runs Longrein's guard, also when the supervisor is dead

[Timer]
OnCalendar=*:0/5

[Install]
WantedBy=timers.target
"""


def install(places: Places) -> list[Path]:
    """Returns the files written. They hold no key."""
    variables = {"PATH": os.environ.get("PATH", os.defpath)}
    if places.state.parent == places.config:
        variables["LONGREIN_HOME"] = str(places.config)
    variables |= {name: os.environ[name] for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME") if name in os.environ}
    environment = "\n".join(f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items())
    folder = platformdirs.user_config_path("systemd") / "user"
    folder.mkdir(parents=True, exist_ok=True)
    units = {"longrein.service": SUPERVISOR, "longrein-guard.service": GUARD, "longrein-guard.timer": TIMER}
    for name, text in units.items():
        (folder / name).write_text(
            text.format(longrein=f"{_quoted(sys.executable)} -P -m longrein", environment=environment)
        )
    return [folder / name for name in units]


def _quoted(word: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
        word = word.replace(special, escaped)
    return f'"{word}"'
