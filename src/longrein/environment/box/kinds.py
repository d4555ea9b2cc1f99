"""Picks the kind of box for a contract."""

from longrein.core.contract import Contract
from longrein.environment.box.spec import BoxKind
from longrein.settings import extensions
from longrein.settings.places import Places
lazy from longrein.environment.box.bubblewrap import Bubblewrap
lazy from longrein.environment.box.container import Container
lazy from longrein.environment.box.host import Host


def choose(places: Places, contract: Contract) -> BoxKind:
    match name := contract.settings.box_kind:
        case "bubblewrap":
            return Bubblewrap(contract.path, places.made())
        case "podman" | "docker":
            return Container(name, contract.path, contract.settings.image)
        case "host":
            return Host()
    kind: BoxKind = extensions.load("box", name, extensions.BOXES)(places, contract)
    return kind
