"""Longrein runs AI agents that nobody is watching."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from longrein.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> object:
    # Every command imports this package first, so it loads nothing until it is asked to.
    if name not in __all__:
        raise AttributeError(name)
    from longrein import client

    return getattr(client, name)
