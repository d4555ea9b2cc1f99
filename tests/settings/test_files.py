import pytest

from longrein.core.config import Project
from longrein.core.errors import Problem
from longrein.settings import files
from longrein.settings.places import Places
from longrein.settings.roles import Roles


@pytest.fixture
def roles(tmp_path):
    def write(**texts):
        for name, text in texts.items():
            origin, _, name = name.partition("_")
            path = tmp_path / {"user": "home", "project": ".longrein"}[origin] / "roles" / f"{name}.yaml"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
        return Roles(Places.find(tmp_path / "home"), tmp_path)

    return write


def test_lists_replace_except_those_that_only_narrow(roles):
    catalogue = roles(
        user_a="extends: builder\nhide: [a]\nrules: [One]\nlimits: {turns: 7}",
        user_b="extends: a\nhide: [b]\nrules: [Two]\nwrite: [src/]\nlimits: {usd: 1}",
    )
    role = catalogue.get("b")
    assert (role.hide, role.rules[-2:], role.write) == (("a", "b"), ("One", "Two"), ("src/",))
    assert (role.limits.turns, role.limits.usd) == (7, 1)


def test_a_role_that_extends_nothing_can_touch_nothing(roles):
    role = roles(user_bare="identity: Nobody").get("bare")
    assert (role.verbs, role.read, role.write, role.hosts) == (("finish",), (), (), ())


def test_a_role_reads_the_same_however_it_was_saved(roles):
    catalogue = roles(user_Windows="\ufeff\r\nextends: Builder\r\n\r\nwrite:\r\n  - src/**\r\n")
    assert catalogue.get("windows").write == ("src/**",)


def test_a_users_role_never_builds_on_a_projects(roles):
    assert roles(user_mine="extends: builder", project_builder="hosts: [a.example]").get("mine").hosts == ()


def test_a_projects_role_is_held_against_the_users_own_of_that_name(roles):
    catalogue = roles(
        user_docs="extends: builder\nwrite: [docs/**]\nhide: [secret/]",
        project_docs="extends: builder\nwrite: [docs/api/**, src/**]",
    )
    assert catalogue.widenings("docs") == ["write: src/**", "no longer hides: secret/"]


def test_dropping_a_proof_or_raising_a_time_limit_is_a_widening(roles):
    assert roles(project_fixer="extends: fixer\nreproduce: false").widenings("fixer") == [
        "no longer reproduces the fault"
    ]
    assert Project(check_timeout_s=5000).widenings(Project()) == ["check_timeout_s: 5000"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: b", "in a circle"),
        ("hide: [a]\nhide: [b]", "`hide` is written twice"),
        ("hide: ['!.env']", "hide"),
        ("limits: {turn: 3}", "did you mean `turns`"),
        ("outcomes: [done]", "outcomes"),
        ("write: [**]", "line 1"),
        ("- a list", "keys and values"),
        ("rules: " + "[" * 100, "nested more than"),
        ("a: &a [*a, *a]", "expands to more than"),
    ],
)
def test_a_broken_role_is_refused_with_its_cause(roles, text, words):
    with pytest.raises(Problem, match=words):
        roles(user_a=text, user_b="extends: a").get("a")


def test_hiding_by_a_path_of_this_machine_is_refused(roles, tmp_path):
    with pytest.raises(Problem, match="would hide nothing"):
        roles(user_a=f"hide: ['{tmp_path}/private/**']").get("a")


def test_a_file_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / "config.toml").write_bytes("slots = 1".encode("utf-16"))
    with pytest.raises(Problem, match="save it as UTF-8"):
        files.load(tmp_path / "config.toml")
