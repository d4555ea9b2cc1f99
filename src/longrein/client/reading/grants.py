"""The grants of a task that a person could revoke, and what became of the others."""

from longrein.core import leases
from longrein.core.contract import Contract
from longrein.core.task import Task
from longrein.core.views import fold
from longrein.store import Store, ledger


def leases_of(store: Store, task: Task) -> leases.Leases:
    """It reads only the events that bear on them."""
    links = (ledger.Link.stored(*row) for row in store.db.run("lease_events", task=task.id))
    return fold(leases.Leases, (link.entry() for link in links))


def grants(store: Store, task: Task, contract: Contract) -> dict[str, str | None]:
    """Each with the reason why it has lapsed, if it has."""
    held, now = leases_of(store, task), store.db.now()
    below = [grant for role in contract.roles.values() for grant in leases.of_role(role)]
    # One that is not leased yet will be when a session starts.
    held.standing = dict.fromkeys([*leases.of_contract(contract), *below], float("inf")) | held.standing
    return {grant: held.lapsed(grant, now) for grant in (*held.standing, *held.approved)}
