"""The size of what would go, and of what went."""

from datetime import timedelta

import pytest

from retention.holds.services import place_hold
from retention.policies import weighing
from retention.policies.previews import preview
from retention.purges.services import estimate
from retention.runs.engine import prepare
from retention.runs.models import Run
from retention.store.connection import open_store
from retention.store.filters import Filter
from retention.store.tables import Table
from tests.support.people import api_of
from tests.support.reading import look, words
from tests.support.work import approved_purge, clean, finish, policy

pytestmark = pytest.mark.django_db


def size_of(table, keys):
    with open_store() as store:
        return sum(row.size for row in store.lookup(Table(table), keys).values())


def test_a_purge_its_request_and_its_preview_agree(any_queue, operator, approver, small_batches):
    keys = any_queue.add("dlq", 12) + any_queue.add("dlq", 3, queue="imports", payload="x" * 20_000)
    held = any_queue.add("dlq", payload="x" * 50_000)
    place_hold(operator, table="dlq", filter={"ids": held}, reason="Dispute")
    exact = size_of("dlq", keys)
    assert 60_000 < exact < 130_000  # SQL Server takes two bytes for each letter
    with open_store() as store:
        assert estimate(store, Filter(), waive_minimum=False).byte_count == exact

    run, api = finish(approved_purge(operator, approver)), api_of(operator)

    assert api.get(f"/api/v1/requests/{run.request_id}/").json()["byte_count"] == exact
    assert api.get(f"/api/v1/runs/{run.pk}/").json()["byte_count"] == exact
    assert "does not shrink" in words(look(operator, run))


def test_a_run_counts_only_what_it_deleted(queue, operator, approver, small_batches):
    keys = queue.add("dlq", 25, step=timedelta(seconds=1), payload="x" * 1000)
    run, rest = approved_purge(operator, approver), size_of("dlq", keys[1:-1])
    place_hold(operator, table="dlq", filter={"ids": keys[:1]}, reason="Dispute")
    queue.edit(keys[-1])
    assert finish(run).byte_count == rest


def test_a_run_of_an_earlier_release_has_no_size(queue, operator, approver):
    queue.add("dlq", 2)
    run = approved_purge(operator, approver)
    Run.objects.update(byte_count=None)
    assert (finish(run).deleted, finish(run).byte_count) == (2, None)


@pytest.mark.parametrize("table", ["archive", "metrics"])
def test_a_small_cleanup_is_weighed_exactly(any_queue, operator, table):
    exact = size_of(table, any_queue.add(table, 5) + any_queue.add(table, 2, queue="a longer name"))
    made = policy(operator, table=table)
    assert api_of(operator).get(f"/api/v1/policies/{made.pk}/preview/").json()["byte_count"] == exact
    assert clean(operator, made).byte_count == exact > 0


def test_samples_are_right_though_one_queue_is_a_hundred_times_heavier(
    queue, operator, monkeypatch, settings
):
    monkeypatch.setattr(weighing, "_SAMPLE", 20)
    monkeypatch.setattr(prepare, "_WEIGHED_IN_FULL", 200)
    settings.RETENTION_BATCH_SIZE = 200
    keys = queue.add("archive", 900, step=timedelta(minutes=1), payload="x" * 100)
    keys += queue.add("archive", 100, queue="imports", step=timedelta(minutes=9), payload="x" * 10_000)
    keys += queue.add("archive", 2, queue="rare", age=timedelta(days=90), payload="x" * 200_000)
    exact, made = size_of("archive", keys), policy(operator)
    with open_store() as store:
        assert preview(store, made).byte_count == exact
    assert clean(operator, made).byte_count == pytest.approx(exact, rel=0.2)
