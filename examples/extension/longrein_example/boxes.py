"""A kind of box: `box = "date_line"` is bubblewrap in the earliest time zone, where bugs about dates show."""

from longrein.core.contract import Contract
from longrein.core.ports import Box
from longrein.environment.box.bubblewrap import Bubblewrap
from longrein.environment.box.spec import Spec
from longrein.settings.places import Places


class DateLine(Bubblewrap):
    def __init__(self, places: Places, contract: Contract) -> None:
        super().__init__(contract.path, places.made())

    async def start(self, spec: Spec) -> Box:
        return await super().start(spec._replace(env=spec.env | {"TZ": "LINT-14"}))
