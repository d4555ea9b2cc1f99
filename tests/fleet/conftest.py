import pytest

from tests.fleet import machines


@pytest.fixture(scope="session")
def servers():
    with machines.servers() as started:
        yield started


@pytest.fixture
def fleet(servers, scratch):
    with machines.Machines(servers, scratch) as made:
        yield made
