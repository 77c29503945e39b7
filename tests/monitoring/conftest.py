import pytest
from django.db import OperationalError, connection


@pytest.fixture
def console_database_down(db):
    def refuse(*_):
        raise OperationalError("password authentication failed for user console")

    with connection.execute_wrapper(refuse):
        yield
