import msgspec
import pytest

from longrein.core import events as e
from longrein.core.config import Config, ProviderConfig
from longrein.core.errors import StaleClaim
from longrein.store.store import new_id
from longrein.supervisor import claims
from longrein.supervisor.admission import admit
from longrein.testing import Reply
from tests.calc import GIVE_UP
from tests.supervisor.crashing import Gate, contract_for, queue

OVER = e.Ended("gave_up", "Over.")


@pytest.fixture
def contract(scratch):
    return contract_for(scratch, no_check=True)


def admitted(store, **config):
    with store.db.transaction():
        return list(admit(store, Config(**config), "here"))


def one_by_one(store):
    while tasks := admitted(store, slots=1):
        yield store.append(tasks[0].id, OVER)


def tree(client, contract, children):
    root = queue(client, contract)
    client.store.append(root.id, e.Claimed("here"), e.Waiting("For its children.", 1e12))
    return [queue(client, contract, parent=root, name=str(n)) for n in range(children)]


def test_priority_comes_first_and_then_trees_take_turns(client, contract):
    a, b = tree(client, contract, 4), tree(client, contract, 2)
    late, urgent = queue(client, contract), queue(client, contract, priority=1)
    order = [urgent, a[0], b[0], late, a[1], b[1], a[2], a[3]]
    assert [task.id for task in one_by_one(client.store)] == [task.id for task in order]


def test_a_full_role_or_provider_holds_back_only_its_own_tasks(scratch, client, contract):
    reviewer = contract_for(scratch, role="reviewer", model="openai/other")
    builders = [queue(client, contract) for _ in range(3)]
    reviewers = [queue(client, reviewer) for _ in range(3)]
    started = admitted(client.store, role_slots={"builder": 1}, providers={"openai": ProviderConfig(slots=2)})
    assert [task.id for task in started] == [task.id for task in (builders[0], *reviewers[:2])]


def test_admission_costs_no_more_behind_a_long_blocked_queue(scratch, client, contract):
    other, connection = contract_for(scratch, role="reviewer"), client.store.db._connection

    def steps_to_admit_one():
        queue(client, other)
        steps = []
        connection.set_progress_handler(lambda: steps.append(1) or False, 1)
        (task,) = admitted(client.store, role_slots={"builder": 1})
        connection.set_progress_handler(None)
        client.store.append(task.id, OVER)
        return len(steps)

    queue(client, contract), queue(client, contract), admitted(client.store, slots=1)
    steps_to_admit_one()
    short = steps_to_admit_one()
    with client.store.db.transaction():
        tree(client, contract, 500)
        for _ in range(500):
            queue(client, contract)
    assert steps_to_admit_one() < 1.2 * short


def test_a_claim_that_was_taken_over_can_neither_write_nor_renew(client, contract):
    store, now = client.store, [0.0]
    store.db.now = lambda: now[0]
    queue(client, contract)
    (first,) = admitted(store, claim_term_s=60)
    now[0] = 59
    assert not claims.expire(store)
    now[0] = 61
    assert [task.state for task in claims.expire(store)] == ["queued"]
    (second,) = admitted(store)
    for write in (lambda: store.append(first.id, OVER, epoch=first.epoch), lambda: claims.renew(store, first, 60)):
        with pytest.raises(StaleClaim):
            write()
    assert store.append(second.id, OVER, epoch=second.epoch).ended


def test_a_task_that_ends_takes_its_unfinished_descendants_with_it(client, contract):
    store = client.store
    running, queued = tree(client, contract, 2)
    grandchild = store.create(new_id(), contract, parent=queued, name="deep")
    claims.claim(store, running.id, "here", 60)
    store.append(running.root, msgspec.structs.replace(OVER, outcome="denied"))
    assert [store.get(task.id).state for task in (queued, grandchild)] == ["cancelled"] * 2
    assert store.get(running.id).stop.action == "cancel"


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ("slots = 1", "Waiting for a slot: 1 of 1 in use."),
        ("role_slots = {builder = 1}", "a slot of the role builder"),
        ("providers.anthropic.slots = 1", "a slot of the provider anthropic"),
        ("min_free_disk_mb = 1_000_000_000", "The disk at"),
        ("min_free_memory_mb = 1_000_000_000", "The memory is nearly full"),
    ],
)
def test_a_queued_task_says_what_it_is_waiting_for(scratch, model, client, contract, config, reason):
    model.script([gate := Gate(GIVE_UP)])
    scratch.json("run", "First", "--no-check", "-d", exit=0)
    scratch.until(lambda: gate.arrived)
    scratch.write({"config.toml": config}, under=scratch.home)
    second = scratch.json("run", "Second", "--no-check", "-d", exit=0)
    assert reason in scratch.cli("ls").stdout
    second = scratch.json("show", second["id"])
    assert second["state"] == "queued" and reason in second["waiting_on"]
    scratch.write({"config.toml": ""}, under=scratch.home)
    gate.open()
    scratch.json("wait", second["id"], exit=3)


def test_the_daily_cap_stops_running_and_queued_work_until_there_is_room(scratch, model, client):
    price = '[models."anthropic/scripted"]\nprice = {input = 1, output = 1}\n'
    scratch.write({"config.toml": f"daily_usd = 1\n{price}"}, under=scratch.home)
    model.script([Reply("Thinking.", tokens=(1_000_000, 0)), GIVE_UP])
    id = scratch.json("run", "Spend", "--no-check", "-d", exit=0)["id"]
    scratch.until(lambda: client.get(id).state == "queued" and "daily cap of $1" in client.waiting_on(client.get(id)))
    assert len(model.requests) == 1
    scratch.write({"config.toml": f"daily_usd = 9\n{price}"}, under=scratch.home)
    scratch.json("wait", id, exit=3)
