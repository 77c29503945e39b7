"""Whoever goes silent while holding the console's lock loses it after a lease."""

import pytest
from django.db import InternalError, connection
from django.db.backends.postgresql.base import DatabaseWrapper

from retention.audit.recording import serialized
from retention.runs.models import Run
from retention.runs.services import start_cleanup
from retention.store.addresses import parse_address
from retention.worker import link
from retention.worker.link import Report
from tests.support.installation import wait_for
from tests.support.interleaving import raising
from tests.support.queue import Queue
from tests.support.work import finish, one_slice, policy


def test_postgresql_ends_a_transaction_that_stands_still(db, postgres_store_url, settings, monkeypatch):
    monkeypatch.setattr("retention.worker.apps._LEAST_SECONDS", 1)
    settings.RETENTION_LEASE_SECONDS = 1
    frozen = DatabaseWrapper(connection.settings_dict | parse_address(postgres_store_url), "frozen")
    frozen.cursor().execute("BEGIN; SELECT pg_advisory_xact_lock(1)")
    rival = Queue(postgres_store_url)

    wait_for(lambda: rival.execute("SELECT pg_try_advisory_lock(1)") == [(True,)], "the lock to be freed")

    frozen.close()


def test_a_worker_that_wakes_to_find_its_session_ended_does_not_fail_the_run(queue, operator, steps):
    queue.add("archive", 5)
    run = start_cleanup(operator, policy(operator).pk)
    steps.before_intent(raising(InternalError("terminating connection due to idle-in-transaction timeout")))

    with pytest.raises(InternalError):
        one_slice(run)

    Run.objects.update(lease_until=None)
    assert (finish(run).state, queue.count("archive")) == ("succeeded", 0)


def test_the_supervisor_watches_whoever_holds_the_lock(db, monkeypatch):
    reports = []
    monkeypatch.setattr(link, "send", reports.append)
    with serialized():
        assert reports == [Report.BEAT]
    assert reports == [Report.BEAT, Report.UNWATCHED]
