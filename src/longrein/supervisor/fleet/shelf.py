"""Delivers a branch to the store. Only the submitter has the repository, so their `wait` or `apply` takes it there."""

from longrein.core.contract import Contract
from longrein.core.events import Delivered, Delivering
from longrein.store.depot import Depot


class Shelf:
    def __init__(self, depot: Depot, owner: str, where: str) -> None:
        self._depot, self._owner, self._where = depot, owner, where

    def deliver(self, contract: Contract, intent: Delivering) -> None:
        """The intent says all about the commits, and recording it has sent their trees."""

    def read_back(self, contract: Contract, intent: Delivering) -> Delivered:
        """With no commit yet: its id depends on how the repository stores files, such as on its line endings."""
        for tree in (intent.start, *(commit.tree for commit in intent.commits)):
            self._depot.read_back(contract.snapshot.root, tree, self._owner)
        return Delivered(intent.branch, "", self._where)
