import pytest

from tests.served import served


@pytest.fixture
def console(scratch):
    with served(scratch) as console:
        yield console
