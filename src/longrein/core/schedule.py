"""A schedule: one of Longrein's own commands, and the cron line that says when to run it."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Struct
lazy from cronsim import CronSim, CronSimError

from longrein.core.errors import Problem

SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


class Schedule(Struct, frozen=True, omit_defaults=True):
    project: str
    name: str
    cron: str
    folder: str
    # The command's own words, such as `steps run`, and what follows them.
    command: tuple[str, ...]
    arguments: tuple[str, ...]
    # What the command reads from its terminal's environment, apart from keys.
    env: dict[str, str] = {}
    timezone: str | None = None

    @property
    def key(self) -> str:
        """Its tasks share it, so none starts while the last is unfinished."""
        return f"schedule/{self.name}"

    @property
    def id(self) -> str:
        return f"{self.key} in {self.project}"

    def after(self, moment: float) -> float:
        try:
            start = datetime.fromtimestamp(moment, ZoneInfo(self.timezone) if self.timezone else None)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise Problem(f"There is no time zone `{self.timezone}`; write one such as Europe/Berlin.") from None
        try:
            # In the hour that is repeated when clocks go back, a later reading can be an earlier moment.
            times = (time.timestamp() for time in CronSim(SHORTHANDS.get(self.cron.lower(), self.cron), start))
            return next(time for time in times if time > moment)
        except CronSimError as error:
            raise Problem(f"`{self.cron}` is not a cron line, such as `0 3 * * 1-5`: {error}.") from None
        except StopIteration:
            raise Problem(f"The time `{self.cron}` never comes.") from None
