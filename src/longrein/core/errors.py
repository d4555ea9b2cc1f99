"""The errors that a person reads. Each message says what happened and what to do next."""

from longrein.core.lifecycle import Cause


class Problem(Exception):
    """Bad usage or input. Nothing was changed."""


class Fault(Exception):
    """Something outside the request is broken. Raised in a session, it ends the task with this cause."""

    def __init__(self, message: str, cause: Cause = "environment") -> None:
        super().__init__(message)
        self.cause: Cause = cause


class Postponed(Fault):
    """An outside service cannot serve now, and may later: in `seconds`, if it said when."""

    def __init__(self, message: str, seconds: float | None = None) -> None:
        super().__init__(message)
        self.seconds = seconds


class StoreFault(Exception):
    """The store cannot be read or written. No task ends for it: each resumes once the store is back."""


class StaleClaim(Exception):
    """The writer no longer holds the task."""
