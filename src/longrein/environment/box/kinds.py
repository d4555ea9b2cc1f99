"""Picks the kind of box for a contract."""

from longrein.core.contract import Contract
from longrein.environment.box.bubblewrap import Bubblewrap
from longrein.environment.box.spec import BoxKind
from longrein.settings.places import Places


def choose(places: Places, contract: Contract) -> BoxKind:
    return Bubblewrap(contract.path, places.made())
