import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from longrein.core.scope import Scope, covers, matcher

paths = st.lists(st.sampled_from(["a", "b", "ab", "a.py"]), min_size=1, max_size=4).map("/".join)
bodies = st.lists(st.sampled_from(["a", "b", "*", "**", "*.py", "a*", "?"]), min_size=1, max_size=3).map("/".join)
globs = st.builds("{}{}{}".format, st.sampled_from(["", "/"]), bodies, st.sampled_from(["", "/"]))


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("globs")
    subprocess.run(["git", "init", "-q", folder], check=True)
    return folder


@settings(max_examples=300)
@given(glob=globs, some=st.lists(paths, min_size=10, max_size=10))
def test_a_glob_matches_what_git_would_ignore(repository, glob, some):
    (repository / ".gitignore").write_text(f"{glob}\n")
    git = subprocess.run(["git", "check-ignore", "--no-index", *some], cwd=repository, capture_output=True, text=True)
    assert list(filter(matcher((glob,)), some)) == git.stdout.split()


@settings(max_examples=1000)
@given(wide=globs, rest=bodies, path=paths)
def test_a_glob_that_counts_as_narrower_never_matches_more(wide, rest, path):
    narrow = wide.removesuffix("**") + rest
    if covers((wide,), narrow) and matcher((narrow,))(path):
        assert matcher((wide,))(path)


@given(write=globs, hide=globs, protect=globs, path=paths)
def test_hiding_and_protecting_beat_any_grant(write, hide, protect, path):
    scope = Scope(("**",), (write,), hide=(hide,), protect=(protect,))
    writable = matcher((write,))(path) and not matcher((hide, protect))(path)
    assert (scope.why_not_write(path) is None) == bool(writable)


@pytest.mark.parametrize("path", [".env", "api/.ENV", ".env.production", "tls/server.key", ".ssh/config", "a\nb/.env"])
def test_secrets_are_hidden_by_default(path):
    assert not Scope(("**",)).readable(path)


def test_templates_and_revealed_files_are_not_secrets_unless_the_role_hides_them():
    scope = Scope(("**",), reveal=("tests/**",), hide=("tests/real.pem",))
    assert [scope.readable(path) for path in (".env.example", "tests/a.pem", "tests/real.pem")] == [True, True, False]


def test_a_glob_may_start_with_the_folder_itself():
    scope = Scope(("**",), write=("./src/**",), hide=("./config/prod/**",))
    assert scope.hidden("config/prod/db") and not scope.hidden("other/config/prod/db")
    assert scope.why_not_write("src/a.py") is None
