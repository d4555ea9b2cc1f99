from contextlib import closing
from datetime import UTC, datetime

import pytest

from longrein.core.schedule import Schedule
from longrein.settings.places import Places
from longrein.store import Store
from tests.calc import CHECK, DONE, FIX, role
from tests.remains import kept

NEW_YEAR = "0 0 1 1 *"
RUN = ("--", "run", "Fix add", "--check", CHECK)


def add(scratch, *words, cron=NEW_YEAR):
    return scratch.cli("schedule", "add", "nightly", cron, *words)


def miss_years(scratch):
    """Makes the schedule ten years overdue, starts a supervisor, and returns what came of it."""
    with closing(Store.open(Places.find(scratch.home)).db) as db:
        db.execute("UPDATE schedules SET next_at = next_at - 10 * 365 * 86400, last_result = NULL")
    scratch.cli("up")
    return scratch.until(lambda: scratch.json("schedule")[0]["last_result"])


@pytest.mark.slow
def test_a_schedule_runs_by_itself_and_never_beside_its_last_task(scratch, model):
    model.script([FIX, DONE])
    careful = role(scratch, "extends: builder\nask_first: [edit]")
    assert add(scratch, *RUN, *careful, cron="*/2 * * * * *").returncode == 0
    scratch.until(lambda: "is still waiting_for_approval" in (scratch.json("schedule")[0]["last_result"] or ""))
    (first,) = scratch.json("ls")
    scratch.json("approve", first["id"])
    assert scratch.json("wait", first["id"], exit=0)["key"] == "schedule/nightly"
    scratch.until(lambda: len(scratch.json("ls")) == 2)
    assert model.key.encode() not in kept(scratch)
    scratch.json("schedule", "remove", "nightly", exit=0)
    assert scratch.json("schedule") == []


@pytest.mark.slow
def test_missed_times_add_up_to_one_run_and_a_lost_key_is_shown(scratch, model):
    model.script([FIX, DONE])
    add(scratch, *RUN)
    due = scratch.json("schedule")[0]["next_at"]
    scratch.cli("down")
    assert "ANTHROPIC_API_KEY" in miss_years(scratch)
    (alarm,) = scratch.json("guard", exit=1)
    assert "nightly" in alarm["message"] and "ANTHROPIC_API_KEY" in alarm["message"]

    scratch.write({"key": model.key}, under=scratch.home)
    provider = f'[providers.anthropic]\nbase_url = "{model.url}"\nkey_file = "{scratch.home}/key"'
    scratch.write({"config.toml": provider}, under=scratch.home)
    result = miss_years(scratch)
    (task,) = scratch.json("ls")
    assert result == f"started {task['id']}" and scratch.json("schedule")[0]["next_at"] == due
    assert scratch.json("wait", task["id"])["outcome"] == "delivered" and scratch.json("guard", exit=0) == []


def test_mistakes_show_when_the_schedule_is_added(scratch):
    for done, said in [
        (add(scratch, *RUN, cron="at three"), "not a cron line"),
        (add(scratch, *RUN, "--role", "bilder"), "did you mean `builder`"),
        (add(scratch, "--timezone", "Mars/Olympus", *RUN), "no time zone"),
        (add(scratch, "--", "intake"), "--label"),
        (add(scratch, "--", "down"), "not `down`"),
    ]:
        assert done.returncode == 2 and said in done.stderr
    assert scratch.json("schedule") == []


def test_a_daily_time_comes_once_on_the_nights_when_the_clocks_change():
    schedule = Schedule("", "", "30 2 * * *", "", (), (), timezone="Europe/Berlin")
    for day, expected in [("2027-03-27", ["28 01:00", "29 00:30"]), ("2027-10-30", ["31 00:30", "01 01:30"])]:
        first = schedule.after(datetime.fromisoformat(f"{day}T12:00Z").timestamp())
        assert [f"{datetime.fromtimestamp(at, UTC):%d %H:%M}" for at in (first, schedule.after(first))] == expected
