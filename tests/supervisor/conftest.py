import pytest

from longrein.client import Client


@pytest.fixture
def client(scratch):
    with Client(scratch.repo, home=scratch.home) as client:
        yield client
