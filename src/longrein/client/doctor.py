"""Tries each thing that a task needs from this machine, and names the fix for whatever fails."""

import asyncio
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

from msgspec import Struct, structs

from longrein.client import setup
from longrein.client.client import Client
from longrein.core.config import Project
from longrein.core.contract import Contract
from longrein.core.errors import Fault, Problem, StoreFault
from longrein.environment.opening import OpenBox
from longrein.settings import keys, models
from longrein.settings.config import project_settings
from longrein.settings.roles import DEFAULT_ROLE

PROGRAMS = {"git": "git", "bash": "bash", "rg": "ripgrep"}


class Finding(Struct):
    name: str
    ok: bool
    detail: str


def examine(client: Client) -> Iterator[Finding]:
    probes: dict[str, Callable[[Client], str]] = {
        package: partial(_program, name) for name, package in PROGRAMS.items()
    }
    probes |= {"config": _config, "roles": _roles, "store": _store, "box": _box, "model": _model}
    for name, probe in probes.items():
        try:
            yield Finding(name, True, probe(client))
        except (Problem, Fault, StoreFault, OSError) as error:
            yield Finding(name, False, str(error))


def _program(name: str, _: Client) -> str:
    if found := shutil.which(name):
        return found
    raise Problem(f"It is not installed. On Debian and Ubuntu: apt-get install {PROGRAMS[name]}")


def _config(client: Client) -> str:
    project_settings(client.config, client.location.root)
    return str(client.places.config)


def _roles(client: Client) -> str:
    catalogue = setup.roles(client)
    return ", ".join(catalogue.closure(catalogue.names()))


def _store(client: Client) -> str:
    client.store.db.run("any_open")
    return f"{client.places.state}, {shutil.disk_usage(client.places.state).free / 2**30:.0f} GB free"


def _model(client: Client) -> str:
    config = client.config
    model = models.resolve(config, keys.default_model(config))
    if model.needs_key and not config.temporal:  # In a fleet, the keys are the workers' own.
        keys.required(config, model)
    return f"{model.name} at {model.base_url}"


def _box(client: Client) -> str:
    """The kind of box that this project's tasks get, around an empty folder."""
    own = project_settings(client.config, client.location.root)
    source = client.config if setup.untrusted(client, DEFAULT_ROLE) else own
    settings = Project(box=source.box, image=source.image, box_limits=source.box_limits)
    with tempfile.TemporaryDirectory() as folder:
        contract = Client(os.path.realpath(folder), home=client.places).preview("Try the box")
        try:
            return asyncio.run(_try_box(client, structs.replace(contract, settings=settings)))
        finally:
            shutil.rmtree(client.places.project(contract.snapshot.root))


async def _try_box(client: Client, contract: Contract) -> str:
    opened = await OpenBox.open(client.places, contract, contract.base)
    try:
        for name, package in PROGRAMS.items():
            if (ran := await opened.run([name, "--version"], 30)).exit_code:
                fix = f" Add {package} to the image." if contract.settings.in_a_container else ""
                raise Fault(f"{name} fails in the box: {ran.output.decode(errors='replace').strip()}.{fix}")
    finally:
        await opened.close()
    box, copies = opened.box, "overlays" if opened.kind.has_overlays() else "plain copies"
    if box.kind == "bubblewrap" and not opened.kind.has_overlays():
        copies += ", which is slower (overlays need bubblewrap 0.11)"
    name = " ".join(filter(None, (box.kind, box.versions.get(box.kind), box.versions.get("image"))))
    return " ".join([f"{name}; workspaces are {copies}. In force: {', '.join(box.limits)}.", *contract.caveats])
