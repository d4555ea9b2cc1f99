"""The one public API. Every front calls it."""

from longrein.client.client import Client
from longrein.client.submission import Submission

__all__ = ["Client", "Submission"]
