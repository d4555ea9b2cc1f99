"""First steps in a project or on a machine: writing down checks, keeping a key, trusting a project's roles."""

import json
import re
from pathlib import Path

from longrein.client.client import Client
from longrein.core.errors import Problem
from longrein.settings import detection, keys, models, proposals, trust
from longrein.settings.config import project_settings
from longrein.settings.places import PROJECT_FOLDER
from longrein.settings.roles import Roles
from longrein.settings.workflows import Workflows


def init(client: Client) -> tuple[Path, list[str], proposals.Proposal]:
    """Adds to the project's config the checks that its files suggest, and proposals as comments, unless it has them."""
    root = client.location.root
    path = root / PROJECT_FOLDER / "config.toml"
    settings, proposal = project_settings(client.config, root), proposals.propose(root)
    existing, added = path.read_text("utf-8-sig") if path.exists() else "", ""
    if re.search(r"^\s*checks\s*=", existing, re.MULTILINE):
        found = list(settings.checks or ())
    else:
        found = detection.checks(root, "")
        line = f"checks = {json.dumps(found)}" if found else '# checks = ["make test"]'
        if line not in existing:
            added = f"# Longrein runs these on every change before it delivers it.\n{line}\n\n"
    if not re.search(r"^[#\s]*image\s*=", existing, re.MULTILINE):
        added += proposal.comment()
    if added:
        path.parent.mkdir(exist_ok=True)
        path.write_text(added + existing)
    return path, found, proposal


def login(client: Client, provider: str, key: str) -> str:
    """Keeps a key for reboots and schedules, and says where."""
    if not re.fullmatch(r"[!-~]+", key := key.strip()):
        raise Problem("That is not a key: it is empty, or has spaces or unusual characters in it.")
    return keys.keep(client.config, models.endpoint(client.config, f"{provider}/any"), key)


def roles(client: Client) -> Roles:
    return Roles(client.places, client.location.root)


def widenings(client: Client) -> list[str]:
    """All that the project's own files ask for beyond the user's settings."""
    catalogue = roles(client)
    root = client.location.root
    found = trust.requests(client.config, root, catalogue, catalogue.names())
    for path in Workflows(client.places, root).of_project:
        (workflows := Workflows(client.places, root)).load(path)
        found += workflows.widenings(catalogue)
    return list(dict.fromkeys(found))


def untrusted(client: Client, role: str) -> list[str]:
    root = client.location.root
    return trust.untrusted(client.places, root, trust.requests(client.config, root, roles(client), [role]))


def trust_project(client: Client, lines: list[str]) -> None:
    """Agrees to exactly the `widenings` that the user was shown."""
    trust.grant(client.places, client.location.root, lines)
