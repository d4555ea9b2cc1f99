"""How to start a program that speaks the Agent Client Protocol."""

from typing import Literal

from msgspec import Struct


class Agent(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """In `command`, `env` and `files`, `{home}` is its private folder, `{gateway}` the model's address without
    `/v1`, `{key}` a placeholder for the key, and `{model}` the model's name."""

    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    # Written below its folder before it starts.
    files: dict[str, str] = {}
    # The model APIs that it speaks. With none, any.
    apis: tuple[Literal["messages", "responses", "chat"], ...] = ()
    # Globs below its folder that hold its conversations. They are kept in the ledger, for `session/load`.
    keeps: tuple[str, ...] = ()
    # Where below its folder it looks for a subscription's login.
    login: str | None = None
    mode: str | None = None
