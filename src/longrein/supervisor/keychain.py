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
        self._rejected: dict[str, set[str]] = {}
        self._stored: set[str] = set()

    def add(self, key: Key) -> None:
        self._values.setdefault(key.root, {})[key.address] = key.value

    def given(self, task: Task, address: str) -> str | None:
        """What the task's own submitter handed over. No task runs on the key of another."""
        return self._values.get(task.root, {}).get(address)

    async def for_model(self, config: Config, task: Task, model: Model) -> str | None:
        address, rejected = keys.address(model), self._rejected.get(task.root, ())
        if (given := self.given(task, address)) is None or given in rejected:
            found = keys.from_environment(config, model)
            if not found or found in rejected:
                stored = await asyncio.to_thread(keys.stored, config, model)
                found = stored if stored and not (given and stored in rejected) else given or found
                self._stored.update(filter(None, [stored]))
            if found or (given is None and not model.needs_key):
                self.add(Key(task.root, address, found or ""))
        return self.given(task, address)

    def reject(self, task: Task, key: str, invalid: bool) -> None:
        """Another is looked for before this one is used again. An empty account alone moves no task to the login's."""
        if invalid or key in self._stored:
            self._rejected.setdefault(task.root, set()).add(key)

    def forget(self, root: str) -> None:
        self._values.pop(root, None)
        self._rejected.pop(root, None)

    def lacks(self, key: Key) -> bool:
        return key.address not in self._values.get(key.root, {})

    @property
    def roots(self) -> set[str]:
        return set(self._values)
