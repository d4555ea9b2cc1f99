"""Random histories of claims, admission and budgets, on a real store with a clock that the test turns."""

import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from longrein.core import events as e
from longrein.core.config import Config
from longrein.core.contract import Contract, Snapshot
from longrein.core.errors import StaleClaim
from longrein.core.lifecycle import CLAIMED
from longrein.core.role import Limits, Role
from longrein.session import budget
from longrein.session.journal import Journal
from longrein.session.session import Session
from longrein.store import Store
from longrein.store.audit import audit_store
from longrein.store.sqlite import Sqlite
from longrein.store.store import new_id
from longrein.supervisor import claims
from longrein.supervisor.admission import admit

CONFIG = Config(slots=4, role_slots={"scarce": 1}, claim_term_s=60)
LIMITS = Limits(usd=2, tasks=6)
REQUEST_USD = 1
any_one = st.integers(0, 99)
roles = st.sampled_from(["common", "common", "scarce"])


def contract(role):
    return Contract("Work", Role(role, limits=LIMITS), Snapshot("/project", "tree"), "tree", "")


def pick(choices, number):
    return choices[number % len(choices)]


class Night(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.now = tempfile.TemporaryDirectory(), 0.0
        self.store = Store(self.database())
        self.services = SimpleNamespace(store=self.store, config=CONFIG, durable=None)
        # Every session that believes it holds a claim, with its claim and the end of that claim's term.
        self.holders, self.requests, self.ids = [], [], []
        self.paid, self.granted = Counter(), Counter()

    def database(self):
        db = Sqlite(Path(self.folder.name, "store.db"), lambda: self.now)
        db.execute("PRAGMA synchronous = OFF")
        return db

    def teardown(self):
        assert all(audit_store(self.store, task).ok for task in self.tasks())
        self.store.db.close()
        self.folder.cleanup()

    def tasks(self, *states):
        return [task for task in map(self.store.get, self.ids) if not states or task.state in states]

    def live(self, holder):
        task = self.store.get(holder.claim.id)
        return task.state in CLAIMED and task.epoch == holder.claim.epoch

    def write(self, holder, action):
        """Does it, if the claim is live. If not, the store must refuse."""
        if self.live(holder):
            return action() or True
        before = self.tasks()
        with pytest.raises(StaleClaim):
            action()
        assert self.tasks() == before
        return False

    @initialize()
    def begin_with_a_tree(self):
        self.submit("common", 0)
        self.admit()
        self.spawn(0, "common", 3)
        self.admit()

    @rule(role=roles, priority=st.integers(0, 1))
    def submit(self, role, priority):
        self.ids.append(self.store.create(new_id(), contract(role), priority=priority).id)

    @rule()
    def admit(self):
        with self.store.db.transaction():
            started = list(admit(self.store, CONFIG, "worker"))
        for task in started:
            journal = Journal(self.store, task)
            journal.begin(task)
            session = Session(self.services, journal, self.store.contract(task))
            self.holders.append(SimpleNamespace(session=session, claim=task, until=self.now + 60))
        busy = Counter(task.role for task in self.tasks(*CLAIMED))
        for waiting in self.tasks("queued"):
            if not (waiting.role == "scarce" and busy["scarce"]):
                assert busy.total() == CONFIG.slots, "a slot was left idle"
                assert all(task.priority >= waiting.priority for task in started)

    @rule(number=any_one, role=roles, count=st.integers(1, 4))
    def spawn(self, number, role, count):
        holder = pick(self.holders, number)
        if not self.live(holder):
            return
        if step := budget.may_spawn(holder.session, count):
            holder.session.record(step)
            return
        for _ in range(count):
            self.ids.append(self.store.create(id := new_id(), contract(role), parent=holder.claim, name=id).id)

    @rule(numbers=st.lists(any_one, min_size=1, max_size=4))
    def start_requests(self, numbers):
        for holder in filter(self.live, (pick(self.holders, number) for number in numbers)):
            answer = budget.reserve(holder.session, id := new_id(), REQUEST_USD, 10)
            if answer is True:
                self.requests.append((holder, id))
            elif answer:
                holder.session.record(answer)

    @precondition(lambda self: self.requests)
    @rule(number=any_one, usd=st.sampled_from([0.25, REQUEST_USD, REQUEST_USD]))
    def reply(self, number, usd):
        holder, id = self.requests.pop(number % len(self.requests))
        if self.write(holder, lambda: holder.session.record(e.Replied("", (), e.Usage(1, 1, usd=usd), "done"))):
            self.paid[holder.claim.root] += usd
        self.store.db.run("release", id=id)

    @rule(number=any_one, step=st.sampled_from([e.Ended("gave_up", "Over."), e.Moved("queued"), e.Waiting("", 1)]))
    def let_go(self, number, step):
        holder = pick(self.holders, number)
        self.write(holder, lambda: holder.session.record(step))

    @rule(number=any_one)
    def renew(self, number):
        holder = pick(self.holders, number)
        if self.write(holder, lambda: claims.renew(self.store, holder.claim, 60)):
            holder.until = self.now + 60

    @rule(seconds=st.sampled_from([1, 35]))
    def time_passes(self, seconds):
        live = list(filter(self.live, self.holders))
        self.now += seconds
        claims.expire(self.store)
        claims.wake_due(self.store)
        assert [self.live(holder) for holder in live] == [holder.until >= self.now for holder in live]

    @precondition(lambda self: self.tasks("waiting_for_approval"))
    @rule(number=any_one, approved=st.booleans())
    def answer(self, number, approved):
        request = (task := pick(self.tasks("waiting_for_approval"), number)).request
        self.store.append(task.id, e.Answered(request.id, approved, "person", budget_usd=1))
        if approved and request.details["budget_of"] == task.root:
            self.granted["usd", task.root] += 1
            self.granted["tasks", task.root] += LIMITS.tasks + request.details.get("more_tasks", 0)
        assert all(other.request.id != request.id for other in self.tasks("waiting_for_approval"))

    @invariant()
    def no_more_runs_than_there_are_slots(self):
        busy = Counter(task.role for task in self.tasks(*CLAIMED))
        assert busy.total() <= CONFIG.slots and busy["scarce"] <= 1

    @invariant()
    def a_tree_passes_its_budget_by_less_than_one_request(self):
        for root, size in Counter(task.root for task in self.tasks()).items():
            under_way = sum(holder.claim.root == root and self.live(holder) for holder, _ in self.requests)
            assert self.store.tree_spend(root).usd == self.paid[root]
            assert self.paid[root] + under_way * REQUEST_USD < LIMITS.usd + self.granted["usd", root] + REQUEST_USD
            assert size - 1 <= LIMITS.tasks + self.granted["tasks", root]

    @invariant()
    def only_live_claims_hold_reservations(self):
        held = {id for holder, id in self.requests if self.live(holder)}
        assert {id for (id,) in self.store.db.execute("SELECT id FROM reservations")} == held


TestNight = Night.TestCase
TestNight.settings = settings(max_examples=40, stateful_step_count=40)
