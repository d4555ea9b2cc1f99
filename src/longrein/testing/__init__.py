"""A scripted model on a real HTTP server, for Longrein's tests and for yours."""

from longrein.testing.scratch import Scratch
from longrein.testing.script import Call, Error, Reply, Request, Silence, call, finish
from longrein.testing.server import ScriptedModel

__all__ = ["Call", "Error", "Reply", "Request", "Scratch", "ScriptedModel", "Silence", "call", "finish"]
