import logging
from datetime import timedelta

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError
from django.utils import timezone
from django_q.models import OrmQ

from retention.audit.models import Entry
from retention.config.log_format import JsonLines
from retention.core.actors import SHELL
from retention.core.errors import Conflict, Forbidden
from retention.keys import files
from retention.keys.rotation import rotate_keys
from retention.runs.pacing import change_pacing
from retention.searches import chores, tasks
from retention.searches.models import Match, Search
from retention.searches.services import cancel_search, found_ids, searches_for, start_search
from retention.store.judging import Judge
from tests.support.causes import cause_id, trace
from tests.support.interleaving import Crash
from tests.support.moving import another_store, copy_of, switch_to
from tests.support.searches import found, one_turn, searched

TEXT = "zq7marker4711"
SECOND = timedelta(seconds=1)


@pytest.fixture
def ten(queue, small_pages):
    """Ten matching jobs, oldest first, which take four pages."""
    return queue.add("dlq", 10, step=SECOND, tags=TEXT)


@pytest.fixture
def search(ten, payload_reader):
    return start_search(payload_reader, table="dlq", text=TEXT)


@pytest.fixture
def after_a_read(monkeypatch):
    """Does something once, between the reading of a page and its being added."""

    def arrange(action):
        read = Judge.page

        def page(*args, **options):
            monkeypatch.setattr(Judge, "page", read)
            verdicts = read(*args, **options)
            action()
            return verdicts

        monkeypatch.setattr(Judge, "page", page)

    return arrange


def crash():
    raise Crash


def lapse():
    Search.objects.update(lease_until=timezone.now())


def actions():
    return list(
        Entry.objects.filter(action__startswith="search.").order_by("id").values_list("action", "outcome")
    )


def test_it_reads_four_columns_of_both_tables(any_queue, payload_reader):
    add = any_queue.add
    add("dlq", id="payload", payload=r'{"to": "\u0410\u041D\u041D\u0410 O\u0027Hara"}')
    add("dlq", id="tags", tags="name:o'hara")
    add("dlq", id="error", error_details="x" * 20_000 + "No Анна O'HARA", created_by="O'Hara")
    add("dlq", id="neither", payload=None, last_modified_by="O'Hara", queue="o'hara")
    add("archive", id="done", payload="Анна O'Hara")

    search = searched(payload_reader, "o'hara")

    assert (search.state, search.rows_read, search.row_count) == ("succeeded", 4, 3)
    columns = {match.key: match.columns for match in search.matches.all()}
    assert columns == {"payload": ["Payload"], "tags": ["Tags"], "error": ["ErrorDetails", "CreatedBy"]}
    assert set(found(searched(payload_reader, "анна"))) == {"payload", "error"}
    assert found_ids(payload_reader, searched(payload_reader, "анна", "archive").pk) == ("archive", ["done"])


def test_a_filter_narrows_it_and_a_cause_needs_no_index(queue, payload_reader):
    error = trace("System.TimeoutException")
    queue.add("dlq", id="timeout", tags=TEXT, error_details=error)
    queue.add("dlq", id="other", tags=TEXT, error_details=trace(), type="Other")
    queue.add("dlq", id="no-text", error_details=error)

    assert found(searched(payload_reader, TEXT, filter={"types": ["other"]})) == ["other"]
    assert found(searched(payload_reader, TEXT, filter={"causes": [cause_id(error)]})) == ["timeout"]


def test_slices_show_progress_and_do_not_chase_arrivals(queue, ten, search):
    ahead = queue.add("dlq", age=-timedelta(hours=1), tags=TEXT)
    search = one_turn(search, 0)
    assert (search.state, search.rows_read, search.rows_expected) == ("running", 3, 11)

    queue.add("dlq", age=-timedelta(hours=2), tags=TEXT)
    search = one_turn(search)
    tasks.work()  # a task that comes twice

    assert (search.state, found(search), search.sealed_text) == ("succeeded", ten + ahead, None)
    assert actions() == [("search.start", "ok"), ("search.finish", "ok")]


def test_a_row_dated_at_the_end_of_time_is_searched(queue, payload_reader):
    ids = queue.add("dlq", at="9999-12-31 23:59:59.9999999", tags=TEXT)
    assert found(searched(payload_reader, TEXT)) == ids


def test_an_empty_table_succeeds_and_gives_no_ids_to_act_on(queue, payload_reader):
    search = searched(payload_reader, TEXT)
    assert search.state == "succeeded"
    with pytest.raises(Conflict, match="found no jobs"):
        found_ids(payload_reader, search.pk)


def test_matches_past_the_limit_are_counted(ten, search, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_KEPT", 4)
    search = one_turn(search)
    assert (search.row_count, search.rows_kept, found(search)) == (10, 4, ten[:4])


def test_a_row_too_large_to_read_leaves_it_incomplete(queue, search, monkeypatch):
    monkeypatch.setattr("retention.store.judging.MOST_BYTES", 10_000)
    queue.add("dlq", id="huge", payload=TEXT * 1000)

    search = one_turn(search)

    assert (search.state, search.row_count, search.unsearched_sample) == ("incomplete", 10, ["huge"])
    assert actions()[-1] == ("search.incomplete", "failed")


def test_cancelling_drops_the_text_and_the_page_in_flight(ten, search, payload_reader, after_a_read):
    one_turn(search, 0)
    with pytest.raises(Conflict, match="not ended"):
        found_ids(payload_reader, search.pk)
    after_a_read(lambda: cancel_search(payload_reader, search.pk))

    search = one_turn(search)

    assert (search.state, search.sealed_text, search.lease, found(search)) == ("cancelled", None, "", ten[:3])
    with pytest.raises(Conflict, match="ended already"):
        cancel_search(payload_reader, search.pk)
    assert actions()[1:] == [("search.cancel", "ok"), ("search.cancel", "refused")]


def test_searches_share_one_worker_in_turn(search, payload_reader, after_a_read):
    other = start_search(payload_reader, table="dlq", text=TEXT)
    after_a_read(tasks.work)  # a second worker finds nothing to do

    assert (one_turn(other, 0).rows_read, Search.objects.get(pk=search.pk).rows_read) == (0, 3)
    assert (one_turn(other, 0).rows_read, Search.objects.get(pk=search.pk).rows_read) == (3, 3)


def test_a_worker_that_wakes_after_its_lease_adds_nothing(ten, search, after_a_read):
    after_a_read(lambda: (lapse(), tasks.work(0)))
    assert one_turn(search).rows_read == 3
    assert found(one_turn(search)) == ten


def test_a_chore_brings_it_back_after_a_death_or_a_lost_task(ten, search, after_a_read, time_machine):
    one_turn(search, 0)
    after_a_read(crash)
    with pytest.raises(Crash):
        one_turn(search)
    OrmQ.objects.all().delete()

    chores.wake_due_searches()
    assert OrmQ.objects.count() == 0
    time_machine.move_to(timezone.now() + timedelta(minutes=2))
    chores.wake_due_searches()
    chores.wake_due_searches()

    assert OrmQ.objects.count() == 1
    assert found(one_turn(search)) == ten


def test_it_fails_if_it_keeps_killing_workers(search, after_a_read):
    for _ in range(tasks.MOST_DEATHS):
        after_a_read(crash)
        with pytest.raises(Crash):
            one_turn(search)
        lapse()
    search = one_turn(search)
    assert (search.state, search.cause, search.sealed_text) == ("failed", "keeps_dying", None)


def test_it_waits_while_the_queue_is_late(queue, search, operator):
    (late,) = queue.add("hot", age=timedelta(minutes=10))
    change_pacing(operator, values={"max_queue_lag_seconds": 60})

    search = one_turn(search)
    assert (search.state, search.cause, search.rows_read) == ("waiting", "queue_late", 0)
    assert "limit is 60 seconds" in search.detail
    assert not Search.objects.due()

    queue.remove("hot", late)
    search = one_turn(search)
    assert (search.state, search.cause) == ("succeeded", "")


def test_it_waits_out_an_outage(queue, ten, search, take_store_down, settings):
    one_turn(search, 0)
    take_store_down()
    search = one_turn(search)
    assert (search.state, search.cause) == ("waiting", "retry")

    settings.RETENTION_STORE_URL = queue.url
    assert found(one_turn(search)) == ten


def test_it_gives_up_on_a_long_outage(search, take_store_down, monkeypatch):
    monkeypatch.setattr(tasks, "MOST_RETRIES", 2)
    take_store_down()
    assert [one_turn(search).state for _ in range(3)] == ["waiting", "waiting", "failed"]


@pytest.mark.parametrize("accepted", [False, True])
def test_it_fails_if_the_job_store_changes_between_slices(search, settings, tmp_path, accepted):
    one_turn(search, 0)
    other = another_store(tmp_path)
    settings.RETENTION_STORE_URL = other.url
    if accepted:
        switch_to(other, settings)

    search = one_turn(search)

    assert (search.state, search.cause, search.rows_read) == ("failed", "different_store", 3)


def test_results_follow_a_move_but_not_another_store(sqlite_queue, payload_reader, settings, tmp_path):
    ids = sqlite_queue.add("dlq", tags=TEXT)
    search = searched(payload_reader, TEXT)

    switch_to(copy_of(sqlite_queue, tmp_path), settings, "--moved")
    assert found_ids(payload_reader, search.pk) == ("dlq", ids)

    switch_to(another_store(tmp_path), settings)
    with pytest.raises(Conflict, match="another job store"):
        found_ids(payload_reader, search.pk)


def test_it_survives_a_rotation_of_keys(key_folder, ten, search):
    rotate_keys(SHELL)
    assert found(one_turn(search)) == ten


def test_it_fails_on_a_machine_without_the_key(key_folder, search):
    (files.folder() / files.ENCRYPTION_FILE).unlink()
    search = one_turn(search)
    assert (search.state, search.cause, search.sealed_text) == ("failed", "key", None)


def test_old_searches_are_ended_and_then_forgotten(search, payload_reader, time_machine, monkeypatch):
    monkeypatch.setattr(chores, "agreed_now", timezone.now)
    one_turn(search, 0)
    chores.end_overdue_searches()
    assert Search.objects.active()

    time_machine.move_to(timezone.now() + timedelta(hours=25))
    chores.end_overdue_searches()
    chores.prune_searches()
    assert list(Search.objects.values_list("cause", "sealed_text")) == [("too_slow", None)]

    time_machine.move_to(timezone.now() + timedelta(days=7, seconds=1))
    assert not searches_for(payload_reader)
    chores.prune_searches()
    assert (Search.objects.count(), Match.objects.count()) == (0, 0)


def test_only_a_payload_reader_starts_cancels_or_uses_one(search, operator):
    for call in (cancel_search, found_ids):
        with pytest.raises(Forbidden):
            call(operator, search.pk)
    with pytest.raises(Forbidden):
        start_search(operator, table="dlq", text=TEXT)


def test_only_so_many_can_be_unfinished(search, payload_reader, monkeypatch):
    monkeypatch.setattr("retention.searches.services.MOST_ACTIVE", 1)
    with pytest.raises(Conflict, match="unfinished"):
        start_search(payload_reader, table="dlq", text=TEXT)
    one_turn(search)
    assert start_search(payload_reader, table="dlq", text="张三").state == "queued"


def test_the_text_is_in_no_table_task_or_log(search, payload_reader, after_a_read, caplog):
    def quote():
        raise TypeError(TEXT)  # a class whose message the log would otherwise show

    caplog.set_level(logging.DEBUG, "retention")
    with pytest.raises(ValidationError):
        start_search(payload_reader, table=TEXT, text=TEXT)
    with pytest.raises(ValidationError):
        start_search(payload_reader, table="dlq", text=TEXT * 100)
    said = [bytes(one_turn(search, 0).sealed_text), [task.task for task in OrmQ.objects.all()]]
    said += [list(model.objects.values()) for model in apps.get_models()]
    after_a_read(quote)

    search = one_turn(search)

    log = "".join(map(JsonLines().format, caplog.records))
    assert (search.state, search.cause) == ("failed", "bug")
    assert "TypeError" in log and "in quote" in log
    assert TEXT not in str([said, log, list(Entry.objects.values()), list(Search.objects.values())])
