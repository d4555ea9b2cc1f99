"""Version 2 of cgroups as plain files, since the machine that runs the tests may have only version 1."""

import pytest

from longrein.environment.box import cgroups


@pytest.mark.parametrize(("ceiling", "usable"), [("max", {"memory", "pids"}), ("1000000", set())])
def test_a_box_goes_beside_our_group_unless_that_would_escape_its_limit(tmp_path, monkeypatch, ceiling, usable):
    (tmp_path / "app.slice/terminal.scope").mkdir(parents=True)
    files = {
        "membership": "0::/app.slice/terminal.scope",
        "cgroup.controllers": "cpu memory pids",
        "app.slice/cgroup.subtree_control": "memory pids",
        "app.slice/terminal.scope/memory.max": ceiling,
    }
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "membership")
    assert cgroups.candidates() == dict.fromkeys(usable, tmp_path / "app.slice")


def test_reclaiming_the_page_cache_is_not_running_out_of_memory():
    assert not cgroups.was_hit(b"low 0\nhigh 0\nmax 412\noom 0\noom_kill 0\n")
    assert cgroups.was_hit(b"low 0\nhigh 0\nmax 412\noom 1\noom_kill 1\n")
    assert cgroups.was_hit(b"max 3\n") and not cgroups.was_hit(b"max 0\n")
