"""Schemathesis, in this process, against the console's own OpenAPI description."""

import os

import pytest
import schemathesis
from django.core.signals import request_finished, request_started
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from retention.accounts.models import Role, Token
from tests.security.routes import WHY, ConsoleInUse
from tests.support.people import person

pytestmark = pytest.mark.servers

SEED = 6
CASES = int(os.environ.get("RETENTION_TEST_API_CASES", "8"))  # for each operation, valid and again invalid
CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
# Random input mostly ends at the first check. Among these, one random field gets as far as it can.
GOOD = {
    "reason": WHY,
    "filter": {"queues": ["pending"]},
    "table": "dlq",
    "keep": "40d",
    "schedule": "0 3 * * *",
    "time_zone": "UTC",
    "id": "job-1",
    "name": "invited",
    "email": "invited@example.com",
    "roles": ["auditor"],
}


@pytest.fixture
def application():
    """As under Django's test client, a request must not close the connection that holds the test's data."""
    signals = (request_started, request_finished)
    for signal in signals:
        signal.disconnect(close_old_connections)
    yield get_wsgi_application()
    for signal in signals:
        signal.connect(close_old_connections)


def statuses_from(operation, mode, console, user, headers):
    statuses, pattern = set(), operation.path.replace("{", "<").replace("}", ">")

    @seed(SEED)
    @settings(
        max_examples=CASES,
        phases=[Phase.generate],
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([*range(7), None]))
    def check(case, random_field):
        if random_field is not None:
            case.path_parameters = {
                name: console.parameter(pattern, name, user) for name in case.path_parameters
            }
            if isinstance(case.body, dict) and case.body:
                kept = list(case.body)[random_field % len(case.body)]
                case.body |= {name: GOOD[name] for name in case.body if name in GOOD and name != kept}
        undo = transaction.savepoint()
        try:
            response = case.call(headers=headers)
        finally:
            transaction.savepoint_rollback(undo)
        statuses.add(response.status_code)
        case.validate_response(response, checks=CHECKS)

    check()
    return statuses


@pytest.mark.parametrize("mode", GenerationMode, ids=lambda mode: mode.value)
def test_no_input_gets_a_500_or_an_answer_that_is_not_described(
    application, postgres_queue, operator, approver, admin, subtests, mode
):
    user = person("everything", *Role.values).user
    headers = {"Authorization": f"Bearer {Token.objects.create(user, label='Tests')[1]}"}
    console = ConsoleInUse(postgres_queue, operator, approver, admin)
    schema = schemathesis.openapi.from_wsgi("/api/v1/schema/", application, headers=headers)
    schema.config.generation.update(with_security_parameters=False)
    statuses = set()

    for operation in (result.ok() for result in schema.get_all_operations()):
        takes_input = operation.body or operation.path_parameters or operation.query
        if takes_input or mode == GenerationMode.POSITIVE:
            with subtests.test(operation.label):
                statuses |= statuses_from(operation, mode, console, user, headers)

    assert {200, 400, 404} <= statuses and 401 not in statuses
