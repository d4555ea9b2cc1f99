import pytest

from tests.web import Web


@pytest.fixture
def web():
    with Web() as web:
        yield web


@pytest.fixture
def other():
    with Web() as web:
        yield web
