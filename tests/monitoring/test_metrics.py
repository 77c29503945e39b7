import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from retention.dashboard.metrics import ConsoleCollector
from retention.runs.services import start_cleanup
from retention.store.errors import StoreError
from retention.worker.health import write_heartbeat
from tests.support.factories import PolicyFigureFactory
from tests.support.interleaving import raising
from tests.support.people import api_of
from tests.support.work import clean, finish, pending_purge, policy

TOKEN = "a-token-for-prometheus"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(autouse=True)
def switched_on(db, settings):
    settings.RETENTION_METRICS_TOKEN = TOKEN


@pytest.fixture
def metric(client):
    """The value of one series, or None."""

    def scrape(name, **labels):
        families = text_string_to_metric_families(client.get("/metrics", headers=BEARER).text)
        [family] = [family for family in families if family.name == f"retention_{name}"]
        values = [sample.value for sample in family.samples if labels.items() <= sample.labels.items()]
        assert len(values) <= 1
        return values[0] if values else None

    return scrape


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}é"])
def test_it_needs_its_token(client, header):
    response = client.get("/metrics", headers={"Authorization": header})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_a_persons_token_is_not_that_token(admin):
    assert api_of(admin).get("/metrics").status_code == 401


def test_with_no_token_set_it_is_off_rather_than_open(client, settings):
    settings.RETENTION_METRICS_TOKEN = ""
    response = client.get("/metrics", headers={"Authorization": "Bearer "})
    assert (response.status_code, response.json()["code"]) == (401, "metrics_off")


def test_a_console_database_that_is_down_fails_the_scrape(client, console_database_down):
    response = client.get("/metrics", headers=BEARER)
    assert (response.status_code, "password" in response.text) == (503, False)


def test_overdue_rows_of_each_policy_that_deletes(metric, queue, operator):
    odd_name = 'say "hi" \\ now'
    counted, forever = policy(operator, queue=odd_name), policy(operator, keep="forever")
    for one in (counted, forever):
        PolicyFigureFactory(policy=one, overdue_rows=12)

    assert metric("policy_overdue_rows", policy=str(counted.pk), table="archive", queue=odd_name) == 12
    assert metric("policy_overdue_rows", policy=str(forever.pk)) is None


def test_a_policy_is_failing_until_a_full_run_succeeds(metric, queue, operator, steps):
    queue.add("archive", 5)
    monthly = policy(operator)
    steps.before_write(raising(StoreError("Something odd.")))
    assert (metric("policy_failing"), metric("runs", kind="cleanup", state="failed")) == (0, 0)

    finish(start_cleanup(operator, monthly.pk))
    clean(operator, monthly, max_rows=1)
    assert (metric("policy_failing"), metric("runs", kind="cleanup", state="failed")) == (1, 1)
    assert metric("policy_last_success_timestamp_seconds") is None

    run = clean(operator, monthly)
    assert metric("policy_failing") == 0
    assert metric("policy_last_success_timestamp_seconds") == run.finished_at.timestamp()


def test_pending_requests_until_they_expire(metric, queue, operator, approver, time_machine):
    queue.add("dlq")
    request = pending_purge(operator)
    assert metric("requests_pending") == 1
    assert metric("request_next_expiry_timestamp_seconds") == request.expires_at.timestamp()

    time_machine.move_to(request.expires_at + timedelta(seconds=1))
    assert (metric("requests_pending"), metric("request_next_expiry_timestamp_seconds")) == (0, None)


def test_the_workers_heartbeat(metric, time_machine):
    assert (metric("workers"), metric("worker_heartbeat_timestamp_seconds")) == (0, 0)
    time_machine.move_to(now := timezone.now().replace(microsecond=0), tick=False)
    write_heartbeat()
    assert (metric("workers"), metric("worker_heartbeat_timestamp_seconds")) == (1, now.timestamp())


def test_a_scrape_costs_the_same_for_any_number_of_policies_and_spares_the_job_store(
    client, queue, operator, settings, django_assert_num_queries
):
    with CaptureQueriesContext(connection) as with_none:
        client.get("/metrics", headers=BEARER)
    expected = len(with_none)
    for name in "abc":
        clean(operator, policy(operator, queue=name))
    settings.RETENTION_STORE_URL = ""

    with django_assert_num_queries(expected):
        assert client.get("/metrics", headers=BEARER).status_code == 200


def test_the_alert_rules_and_the_manual_name_the_metrics_that_there_are(request):
    def named_in(path):
        return set(re.findall(r"\bretention_[a-z_]+", (request.config.rootpath / path).read_text()))

    served = {family.name for family in ConsoleCollector().collect()}
    assert set() < named_in("deploy/alerts.yml") <= served == named_in("docs/how-to/monitor.md")
