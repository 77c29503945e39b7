"""Every dialect hands over the same text, in answers of bounded size."""

from datetime import timedelta

import pytest

from retention.store import judging
from retention.store.filters import Filter, Selection
from retention.store.judging import Judge
from retention.store.tables import Table

DLQ = Selection(Table.DLQ)
SECOND = timedelta(seconds=1)
COLUMNS = ["Payload", "Tags", "ErrorDetails", "CreatedBy"]


def as_read(row, *texts):
    return texts


def test_texts_come_in_the_order_of_a_scan_with_the_same_versions(any_queue, store):
    any_queue.add("dlq", 5, payload="Новости ☕ 😀", tags=None, error_details="a\r\nb", created_by="ann")
    any_queue.add("dlq", 2, queue="other")
    mail = Selection(Table.DLQ, Filter(queues=("MAIL",)))
    scanned = store.scan(mail, limit=10, versions=True, sizes=True)

    found = store.texts(mail, COLUMNS, after=scanned[1].position, limit=2, most_bytes=100, versions=True)

    assert found.rows == scanned[2:4]
    assert list(zip(*found.columns, strict=True)) == [("Новости ☕ 😀", None, "a\r\nb", "ann")] * 2


def test_a_row_with_too_much_text_comes_without_any(any_queue, store):
    [key] = any_queue.add("archive", payload="x" * 200, tags="small")

    by_page = store.texts(Selection(Table.ARCHIVE), ["Payload", "Tags"], limit=5, most_bytes=100)
    by_key = store.texts_of(Table.ARCHIVE, [key, "absent"], ["Payload", "Tags"], most_bytes=1000)

    assert by_page.columns == [[None], [None]]
    assert by_page.byte_counts[0] >= 205
    assert (by_key.rows, by_key.columns) == (by_page.rows, [["x" * 200], ["small"]])
    assert store.texts_of(Table.ARCHIVE, [key], [], most_bytes=0).rows == by_page.rows


def test_a_judge_sees_long_texts_whole_and_is_told_of_those_too_long_to_read(any_queue, store, monkeypatch):
    monkeypatch.setattr(judging, "MOST_BYTES", 100_000)
    texts = ["short", "y" * 30_000, "z" * 200_000, None]
    keys = [any_queue.add("dlq", error_details=t, age=SECOND * (9 - n))[0] for n, t in enumerate(texts)]

    page = Judge(store, ["ErrorDetails"], as_read).page(DLQ, after=None)

    assert [row.key for row in page.rows] == keys
    assert page.verdicts == [("short",), ("y" * 30_000,), (None,), (None,)]
    assert (page.unread, page.is_last, page.position) == ({keys[2]}, True, page.rows[-1].position)


def test_a_page_of_long_texts_ends_early_and_the_next_goes_on(any_queue, store, monkeypatch):
    monkeypatch.setattr(judging, "_LONG_BYTES_PER_PAGE", 50_000)
    keys = any_queue.add("dlq", 5, error_details="y" * 20_000, step=SECOND)
    judge = Judge(store, ["ErrorDetails"], as_read)

    pages = [judge.page(DLQ, after=None)]
    while not pages[-1].is_last:
        pages.append(judge.page(DLQ, after=pages[-1].position))

    assert len(pages[0].rows) < 5
    assert [row.key for page in pages for row in page.rows] == keys


def test_a_long_row_that_fails_again_between_the_two_reads_is_left_out(any_queue, store, monkeypatch):
    first, second = any_queue.add("dlq", 2, error_details="y" * 20_000, step=SECOND)
    read = store.texts_of
    monkeypatch.setattr(store, "texts_of", lambda *a, **k: any_queue.fail_again(first) and read(*a, **k))

    page = Judge(store, ["ErrorDetails"], as_read).page(DLQ, after=None)

    assert [row.key for row in page.rows] == [second]


def test_the_job_store_refuses_a_filter_with_causes(any_queue, store):
    any_queue.add("dlq")
    [row], by_cause = store.scan(DLQ, limit=1), Filter(causes=("0123456789ab",))

    for selection in (Selection(Table.DLQ, by_cause), Selection(Table.DLQ, excluding=(by_cause,))):
        with pytest.raises(ValueError, match="causes"):
            store.count(selection)
        with pytest.raises(ValueError, match="causes"):
            selection.matches(row)
