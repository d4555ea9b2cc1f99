"""Every test gets its own repository, home, supervisor and model server. Only the model is scripted."""

import sys
from pathlib import Path

import pytest
from hypothesis import settings

import longrein
from longrein.testing import Scratch, ScriptedModel
from tests.calc import CALC

FREE_MODEL = 'models."anthropic/scripted" = {price = {input = 0, output = 0}, context_tokens = 128000}\n'

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model
    assert not model.rejected, "a real provider would have rejected a request"


@pytest.fixture
def empty(tmp_path, model):
    """A repository with no commit."""
    with Scratch(tmp_path, model) as scratch:
        # Version managers' shims look for their installation through the real home folder.
        scratch.env["PATH"] = f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
        scratch.env["PYTHONPATH"] = str(Path(longrein.__file__).parent.parent)
        # Or each supervisor would load the list of prices, which is a fifth of a test's time. A test with a config of
        # its own does load it.
        scratch.write({"config.toml": FREE_MODEL}, under=scratch.home)
        yield scratch


@pytest.fixture
def scratch(empty):
    """A repository whose one test fails until `tests.calc.FIX` is made."""
    empty.commit(CALC)
    return empty
