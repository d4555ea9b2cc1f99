"""Streams that are read with no server."""

from longrein.core.contract import Model
from longrein.providers.transport import Answer, conclude


def concluded(api, chunks):
    return conclude(Model("any/model", api, ""), Answer(200, "text/event-stream", b"", chunks=chunks))
