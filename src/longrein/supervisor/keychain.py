"""The keys that the supervisor knows. They stay in its memory."""

import asyncio

from longrein.core.config import Config
from longrein.core.contract import Model
from longrein.core.task import Task
from longrein.settings import keys
from longrein.supervisor.connection import Key


class Keychain:
    def __init__(self) -> None:
        self._values: dict[str, dict[str, str]] = {}

    def add(self, key: Key) -> None:
        self._values.setdefault(key.root, {})[key.address] = key.value

    def given(self, task: Task, address: str) -> str | None:
        """What the task's own submitter handed over. No task runs on the key of another."""
        return self._values.get(task.root, {}).get(address)

    async def for_model(self, config: Config, task: Task, model: Model) -> str | None:
        address = keys.address(model)
        if self.given(task, address) is None:
            found = keys.from_environment(config, model) or await asyncio.to_thread(keys.stored, config, model)
            if found or not model.needs_key:
                self.add(Key(task.root, address, found or ""))
        return self.given(task, address)

    def forget(self, root: str) -> None:
        self._values.pop(root, None)

    @property
    def roots(self) -> set[str]:
        return set(self._values)
