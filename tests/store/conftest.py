import pytest

from retention.store.connection import open_store


@pytest.fixture
def store(any_queue):
    with open_store() as opened:
        yield opened
