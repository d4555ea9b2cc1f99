"""Which grants a task holds at this moment, as a view of its ledger."""

from collections.abc import Iterable

import msgspec

from longrein.core import events as e
from longrein.core.contract import Contract
from longrein.core.declared import Declared
from longrein.core.errors import Problem
from longrein.core.hosts import Host, Registry
from longrein.core.role import Role, lists
from longrein.core.scope import Glob

ASKABLE = ("host", "secret", "write")
KINDS = (*ASKABLE, "source")


def grant_name(written: str, kinds: tuple[str, ...] = ASKABLE) -> str:
    """`KIND:WHAT`, in the one form that leases are kept under. With no kind, it is a host."""
    kind, _, what = written.strip().partition(":")
    kind, what = (kind.lower(), what.strip()) if kind.lower() in kinds else ("host", written.strip())
    try:
        if kind == "host":
            Host.parse(what)
        msgspec.convert(what, Glob)
    except Problem, msgspec.ValidationError:
        raise Problem(f"`{written}` is not a grant: write host:NAME[:PORT], secret:NAME or write:GLOB.") from None
    return f"{kind}:{what.lower() if kind == 'host' else what}"


def held_verbs(role: Role) -> dict[str, Declared]:
    return {name: verb for name, verb in role.declared.items() if lists(role.verbs, name)}


def secrets_of(role: Role) -> tuple[str, ...]:
    """The role's own, and those of the verbs that it declares."""
    return tuple(dict.fromkeys((*role.secrets, *(name for verb in held_verbs(role).values() for name in verb.secrets))))


def forwarded(contract: Contract) -> tuple[str, ...]:
    return tuple(f"localhost:{port}" for port in contract.settings.ports)


def named(hosts: Iterable[str], secrets: Iterable[str] = ()) -> list[str]:
    return [*(f"host:{host.lower()}" for host in hosts), *(f"secret:{name}" for name in secrets)]


def of_role(role: Role) -> list[str]:
    return named((*role.hosts, *(host for verb in held_verbs(role).values() for host in verb.hosts)), secrets_of(role))


def of_contract(contract: Contract) -> list[str]:
    """The grants that a task has from the start."""
    setup_hosts = contract.settings.setup_hosts if contract.settings.setup else ()
    sources = (f"source:{folder}" for folder in contract.role.sources)
    return [*of_role(contract.role), *named((*forwarded(contract), *setup_hosts)), *sources]


class Leases:
    def __init__(self) -> None:
        # When each lease ends: those that come from the contract, and those that a person approved.
        self.standing: dict[str, float] = {}
        self.approved: dict[str, float] = {}
        self.ever_approved: set[str] = set()
        self.registries: dict[str, Registry] = {}
        # Who revoked each grant. None stands for all of them.
        self.revoked: dict[str | None, str] = {}
        # The requests whose approval has been taken back.
        self.withdrawn: set[str] = set()
        self._answered: set[str] = set()
        self._asked: dict[str, e.Asked] = {}

    def apply(self, entry: e.Entry) -> None:
        match event := entry.event:
            case e.Leased():
                self.standing |= dict.fromkeys(event.grants, event.until)
            case e.Asked():
                self._asked[event.id] = event
            case e.Answered(approved=True):
                self._answered.add(event.id)
                if (asked := self._asked[event.id]).topic == "grant":
                    self.ever_approved.add(grant := asked.details["grant"])
                    self.approved[grant] = entry.at + asked.details["hours"] * 3600
                    if registry := asked.details.get("registry"):
                        self.registries[grant.removeprefix("host:")] = msgspec.convert(registry, Registry)
            case e.Revoked():
                self.revoked[event.grant] = event.by
                self.approved = {grant: end for grant, end in self.approved.items() if event.grant not in (None, grant)}
                if event.grant is None:
                    self.withdrawn |= self._answered

    def lapsed(self, grant: str, now: float) -> str | None:
        """Why the grant cannot be used, if it cannot."""
        if self.approved.get(grant, 0) > now:
            return None
        if by := self.revoked.get(grant) or self.revoked.get(None):
            return f"{by} revoked {grant}"
        return None if self.standing.get(grant, 0) > now else f"the lease on {grant} has expired"

    def granted(self, kind: str, now: float) -> tuple[str, ...]:
        """What people have added of one kind."""
        live = (grant.partition(":") for grant, end in self.approved.items() if end > now)
        return tuple(what for other, _, what in live if other == kind)
