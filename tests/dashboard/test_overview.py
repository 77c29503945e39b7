from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from retention.dashboard.gathering import gather
from retention.dashboard.models import DayFigure
from retention.policies.models import Policy
from retention.policies.services import change_policy
from retention.runs.errors import Cause
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.safeguards.models import Safeguards
from retention.safeguards.services import values_of
from retention.store.tables import Table
from retention.worker.health import write_heartbeat
from tests.support.people import browser_of, person
from tests.support.queue import Queue
from tests.support.work import clean, pending_purge, policy, set_safeguards

pytestmark = pytest.mark.django_db


def overview(actor):
    for table in Table:
        gather(table)
    response = browser_of(actor).get("/")
    assert response.status_code == 200
    return response


def notices(actor):
    return [item.title for item in overview(actor).context["attention"]]


def suggested(actor):
    return [(each.table, each.queue, each.days) for each in overview(actor).context["suggestions"]]


@pytest.fixture
def all_is_well(queue, operator, approver):
    write_heartbeat()
    for table in Table:
        policy(operator, approver, table=table, keep="90d")


def test_nothing_needs_anyone(all_is_well, viewer):
    assert notices(viewer) == []
    assert "Nothing needs you" in overview(viewer).text


def test_a_request_shows_to_those_who_can_decide_it(all_is_well, queue, operator, approver):
    queue.add("dlq", 2)
    request = pending_purge(operator)

    assert [item.url for item in overview(approver).context["attention"]] == [request.get_absolute_url()]
    assert notices(operator) == []


def test_a_failed_cleanup_shows_until_its_policy_succeeds(all_is_well, operator):
    archive = Policy.objects.get(table="archive")
    failed = clean(operator, archive)
    Run.objects.filter(pk=failed.pk).update(state="failed", cause="store", finished_at=timezone.now())
    assert notices(operator) == [f"Cleanup run {failed.pk} failed"]

    clean(operator, archive, max_rows=1)
    assert len(notices(operator)) == 1

    clean(operator, archive)
    assert notices(operator) == []


def test_overdue_rows_show_until_they_are_gone(all_is_well, queue, operator):
    queue.add("archive", 3, age=timedelta(days=100))
    assert notices(operator) == ["Archive is behind its policy"]

    clean(operator, Policy.objects.get(table="archive"))
    assert notices(operator) == []


@pytest.mark.parametrize(
    "cause", [Cause.QUEUE_LATE, Cause.LOG_FULL, Cause.WINDOW, Cause.TABLE_BUSY, Cause.RETRY]
)
def test_overdue_rows_show_while_their_cleanup_waits(all_is_well, queue, operator, cause):
    queue.add("archive", 3, age=timedelta(days=100))
    run = start_cleanup(operator, Policy.objects.get(table="archive").pk)
    assert notices(operator) == []

    Run.objects.filter(pk=run.pk).update(state="waiting", cause=cause)

    [item] = overview(operator).context["attention"]
    assert item.text == f"Overdue rows: 3. {run} is waiting. {cause.label}"
    assert item.url == run.get_absolute_url()


def test_a_silent_worker_and_tables_with_no_policy(queue, viewer):
    assert notices(viewer) == [
        "No worker is running",
        "Archive has no policy",
        "DLQ has no policy",
        "Metrics has no policy",
    ]


@pytest.mark.large
def test_a_queue_that_a_disabled_policy_shields_has_none_in_effect(all_is_well, queue, operator):
    queue.add("archive", 1, queue="<b>mail</b>", age=timedelta(days=1))
    own = policy(operator, queue="<B>mail</b> ", keep="forever")
    assert notices(operator) == []

    change_policy(operator, own.pk, terms={"enabled": False})

    assert notices(operator) == ["Archive: 1 queue has no policy in effect"]
    assert "&lt;b&gt;mail" in overview(operator).text


@pytest.mark.large
def test_the_checklist_follows_the_facts_and_then_goes(settings, tmp_path, operator):
    def done():
        return [step.done for step in overview(operator).context["steps"]]

    settings.RETENTION_STORE_URL = ""
    assert done() == [False] * 5
    settings.RETENTION_STORE_URL = Queue(f"sqlite:///{tmp_path / 'store.sqlite3'}").create().url
    assert done() == [True, False, False, False, False]
    person("second", "approver")
    assert done() == [True, True, False, False, False]
    set_safeguards(operator, **values_of(Safeguards.current()))
    assert done() == [True, True, True, False, False]
    chosen = policy(operator)
    assert done() == [True, True, True, True, False]
    clean(operator, chosen)
    assert done() == []


def test_suggestions_follow_the_data_and_apply_nothing(queue, operator):
    queue.add("archive", 6, queue="mail")
    queue.add("archive", 2, queue="billing")
    assert suggested(operator) == [
        ("archive", "", 90),
        ("archive", "mail", 30),
        ("dlq", "", 180),
        ("metrics", "", 90),
    ]

    DayFigure.objects.filter(table="archive").update(added=200_000)
    set_safeguards(operator, minimum_dlq_days=400)

    assert suggested(operator)[:3] == [("archive", "", 14), ("archive", "mail", 7), ("dlq", "", 400)]
    assert not Policy.objects.exists()


def test_it_opens_without_the_job_store_in_a_fixed_number_of_queries(all_is_well, queue, operator, settings):
    def queries():
        client = browser_of(operator)
        client.get("/")
        with CaptureQueriesContext(connection) as captured:
            assert client.get("/").status_code == 200
        return len(captured)

    overview(operator)
    few = queries()
    for number in range(12):
        queue.add("archive", 1, queue=f"queue {number}")
        policy(operator, queue=f"queue {number}")
    overview(operator)
    settings.RETENTION_STORE_URL = "sqlite:////no/such/folder/store.sqlite3"

    assert queries() == few
