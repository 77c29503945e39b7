import pytest

from retention.store.connection import open_store
from tests.support.fixtures.stores import DIALECTS


@pytest.fixture
def store(any_queue):
    with open_store() as opened:
        yield opened


@pytest.fixture(params=[dialect for dialect in DIALECTS if dialect != "sqlite"])
def server_queue(request):
    return request.getfixturevalue(f"{request.param}_queue")
