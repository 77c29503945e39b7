from pathlib import Path

import pytest
from django.core.files.storage import storages
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from approvals.errors import Conflict, Forbidden
from retention.exports.models import ExportFile
from retention.holds.counting import count_due_holds
from retention.holds.models import Hold
from retention.restores.services import preview_restore, start_restore
from retention.runs import services as runs
from retention.store.connection import open_store
from retention.store.filters import Filter
from tests.support.interleaving import Crash, raising
from tests.support.work import approved_purge, clean, crash, finish, one_slice, policy, set_safeguards

pytestmark = pytest.mark.usefixtures("small_batches")


def restore(operator, run, filter=None):
    return finish(start_restore(operator, run.pk, filter=filter, reason="Needed after all"))


def jobs(dialect):
    """Columns of a DLQ row, as awkward as the engine allows."""
    # PostgreSQL has no NUL, and Babelfish stands on it. Only SQLite is sure to keep a seventh decimal.
    unicode = st.text(st.characters(codec="utf-8", exclude_characters="" if dialect == "sqlite" else "\0"))
    text = st.none() | st.sampled_from(["", " ", "👩‍🔬 \r\n\t'\"\\ ", "null"]) | unicode
    ascii_text = st.none() | st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=100)
    ticks = st.integers(0, 9_999_999).map(lambda n: n if dialect == "sqlite" else n - n % 10)
    times = ticks.map(lambda n: f"2020-02-29 23:59:59.{n:07}")
    columns = {
        "at": times,
        "CreatedAtUtc": times,
        "Payload": text,
        "ErrorDetails": text,
        "Tags": ascii_text,
        "LastModifiedBy": ascii_text,
        "AttemptCount": st.integers(-(2**31), 2**31 - 1),
        "reason": st.integers(0, 99),
    }
    return st.lists(st.fixed_dictionaries(columns), min_size=1, max_size=12)


@pytest.mark.large
@seed(4)
@settings(max_examples=8, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_purge_then_restore_returns_every_column(any_queue, operator, approver, data):
    ids = [any_queue.add("dlq", **columns)[0] for columns in data.draw(jobs(any_queue.dialect))]
    before = any_queue.rows("dlq"), any_queue.counters()

    purge = finish(approved_purge(operator, approver, {"ids": ids}))
    assert not any_queue.ids("dlq") & set(ids)
    run = restore(operator, purge)

    assert (run.state, run.restored) == ("succeeded", len(ids))
    assert (any_queue.rows("dlq"), any_queue.counters()) == before


def test_multi_megabyte_payloads_and_archive_rows_return_whole(any_queue, operator):
    any_queue.add("archive", payload="é😀x" * 1_000_000, duration_ms=0.1 + 0.2)
    any_queue.add("archive", payload=None, duration_ms=None, started_at_utc=None)
    before = any_queue.rows("archive"), any_queue.counters()
    assert restore(operator, clean(operator, policy(operator, export=True))).restored == 2
    assert (any_queue.rows("archive"), any_queue.counters()) == before


def test_it_never_overwrites_or_doubles_a_job_and_is_safe_to_repeat(any_queue, operator, approver):
    live, done, failed_again, *_ = any_queue.add("dlq", 25)
    purge = finish(approved_purge(operator, approver))
    any_queue.add("hot", id=live)
    any_queue.add("archive", id=done)
    any_queue.add("dlq", id=failed_again, payload="newer")
    with open_store() as store:
        found = preview_restore(store, purge, Filter())

    first, second = restore(operator, purge), restore(operator, purge)

    assert (found.row_count, found.already_present) == (25, 3)
    assert (first.restored, first.already_present, second.restored, second.already_present) == (22, 3, 0, 25)
    assert any_queue.rows("dlq")[failed_again]["Payload"] == "newer"
    assert any_queue.counters() == {"mail": (1, 23)}


def test_a_filter_restores_only_its_part(queue, operator, approver):
    mail, billing = queue.add("dlq", 15), queue.add("dlq", 15, queue="billing")
    purge = finish(approved_purge(operator, approver))
    assert restore(operator, purge, {"queues": ["Billing"]}).restored == 15
    assert restore(operator, purge, {"ids": [mail[3].upper(), "unknown"]}).restored == 1
    assert queue.ids("dlq") == {*billing, mail[3]}


def test_restored_rows_outlast_a_racing_cleanup_until_their_hold_lapses(queue, operator, approver, clocks):
    queue.add("dlq", 25)
    default = policy(operator, approver, table="dlq")
    run = one_slice(start_restore(operator, clean(operator, default).pk, reason="Mistake"), seconds=0)
    runs.pause(operator, run.pk)

    assert clean(operator, default).skips == {"held": 10}
    finish(runs.resume(operator, run.pk))
    assert (clean(operator, default).deleted, Hold.objects.get().id_count) == (0, 25)
    clocks.advance(days=8)
    assert clean(operator, default).deleted == 25


def test_a_fall_is_counted_in_a_hold_that_has_grown_since_its_last_count(queue, operator, approver):
    ids = queue.add("dlq", 25)
    purge = finish(approved_purge(operator, approver))
    run = one_slice(start_restore(operator, purge.pk, reason="Mistake"), seconds=0)
    count_due_holds()
    finish(run)
    for key in ids[:20]:
        queue.requeue(key)

    count_due_holds()

    hold = Hold.objects.get()
    assert (hold.covered_rows, hold.fell_by) == (5, 5)


@pytest.mark.parametrize("step", ["before_write", "after_write"])
def test_a_crash_restores_each_row_once(any_queue, operator, approver, steps, step):
    ids = any_queue.add("dlq", 25)
    run = start_restore(operator, finish(approved_purge(operator, approver)).pk, reason="Mistake")
    getattr(steps, step)(raising(Crash()), batch=5)
    crash(run)

    run = finish(run)

    assert (run.restored, run.already_present, run.hold.id_count) == (25, 0, 25)
    assert (any_queue.ids("dlq"), any_queue.counters()) == (set(ids), {"mail": (0, 25)})


def test_a_damaged_file_is_named_and_skipped_until_it_is_put_right(queue, operator, approver):
    queue.add("dlq", 25)
    purge = finish(approved_purge(operator, approver))
    name = ExportFile.objects.order_by("pk")[1].name
    path = Path(storages["exports"].path(name))
    whole = path.read_bytes()
    path.chmod(0o600)
    path.write_bytes(whole[:-1])

    run = restore(operator, purge)
    assert (run.state, run.restored, name in run.cause_detail) == ("incomplete", 15, True)

    path.write_bytes(whole)
    run = finish(runs.resume(operator, run.pk))
    assert (run.state, run.restored, run.handled, queue.count("dlq")) == ("succeeded", 25, 25, 25)


def test_it_needs_an_operator_and_an_export(queue, operator, approver):
    queue.add("dlq")
    purge = finish(approved_purge(operator, approver, skip_export=True))
    with pytest.raises(Forbidden):
        restore(approver, purge)
    with pytest.raises(Conflict, match="exported no rows"):
        restore(operator, purge)


@pytest.mark.parametrize("part", [None, {"queues": ["mail"]}])
def test_rows_deleted_before_exporting_began_are_not_promised_and_not_passed_over_in_silence(
    queue, operator, approver, part
):
    queue.add("dlq", 25)
    set_safeguards(operator, approver, export_required=False)
    purge = one_slice(approved_purge(operator, approver), seconds=0)
    set_safeguards(operator, export_required=True)
    purge = finish(purge)
    with open_store() as store:
        found = preview_restore(store, purge, Filter.from_json(part or {}))

    run = restore(operator, purge, part)

    assert (found.row_count, run.restored, run.skips, run.handled) == (15, 15, {"missing": 10}, 25)
