"""A client's line to a fleet. There is no supervisor to start or to wake: every write announces itself."""

from collections.abc import Callable

from longrein.core.errors import Problem
from longrein.settings.places import Places
from longrein.store import Store
from longrein.store.postgres import Postgres
from longrein.supervisor import claims
from longrein.supervisor.connection import NO_SUPERVISOR, Connection, Knock


class Line(Connection):
    def __init__(self, places: Places, store: Callable[[], Store]) -> None:
        super().__init__(places)
        self._store = store

    def reach(self) -> bool:
        return True

    def stop(self) -> bool:
        """Stops a supervisor that is still up from before the settings changed."""
        return Connection(self._places).stop()

    def start(self) -> None:
        pass

    def knock(self, knock: Knock = Knock()) -> None:  # noqa: B008
        """Its keys go nowhere: workers have their own."""
        if knock.stay:
            raise Problem(NO_SUPERVISOR)
        # Or a task whose worker died could not be cancelled until another worker came.
        claims.expire(self._store())

    def nudge(self) -> None:
        pass

    def wait(self, seconds: float) -> bool:
        db = self._store().db
        assert isinstance(db, Postgres)
        db.news(seconds)
        return True
