import threading
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
import time_machine
from django.db import connection
from django.utils.translation import gettext_lazy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from approvals.errors import Conflict
from retention.audit.actions import Subject
from retention.audit.chain import hash_of
from retention.audit.models import Entry, Outcome
from retention.audit.proof import check_history
from retention.audit.recording import change
from retention.core.actors import SHELL
from tests.audit.history import EDIT, POLICY, note

ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from("\x00\ud83d\udc00 \\\"'😀"))
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT | st.integers(), inner, max_size=3),
    max_leaves=8,
)


def stored(entry):
    return Entry.objects.get(id=entry.id)


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(text=ANY_TEXT, value=ANY_JSON)
def test_any_text_and_any_value_still_fit_their_hash_when_read_back(db, text, value):
    entry = note(
        subject=Subject("job", text, text, text), reason=text, before={"v": value}, details={text: 1}
    )
    assert hash_of(stored(entry)) == entry.hash


@pytest.mark.parametrize(
    ("value", "kept"),
    [
        (1e16, 10**16),
        (-0.0, 0),
        (1e-7, 1e-7),
        (float("nan"), "nan"),
        ("a\x00b", "a\ufffdb"),
        ({2: "b", "10": "a"}, {"2": "b", "10": "a"}),
        (("a", Outcome.OK), ["a", "ok"]),
        ({"b", "a"}, ["a", "b"]),
        (Decimal("1.50"), "1.50"),
        (gettext_lazy("Done"), "Done"),
        (datetime(2026, 1, 2, tzinfo=UTC), "2026-01-02T00:00:00+00:00"),
    ],
)
def test_values_are_kept_in_a_form_that_every_engine_returns(db, value, kept):
    entry = stored(note(after={"value": value}))
    assert entry.after == {"value": kept}
    assert hash_of(entry) == entry.hash


@pytest.mark.parametrize("microsecond", [0, 1, 500_000, 999_999])
def test_times_survive(db, microsecond):
    at = datetime(2026, 3, 29, 1, 59, 59, microsecond, UTC)
    with time_machine.travel(at, tick=False):
        entry = stored(note())
    assert (entry.at, hash_of(entry)) == (at, entry.hash)


def test_long_text_is_cut_to_what_sql_server_holds(db):
    entry = stored(note(subject=Subject("job", "x" * 500, "a" + "😀" * 400, "t" * 500)))
    assert (len(entry.subject), len(entry.thread), entry.subject_label) == (120, 120, "a" + "😀" * 199)


def test_a_clock_that_steps_back_is_recorded_as_it_was(db):
    first = note()
    with time_machine.travel(first.at - timedelta(hours=1), tick=False):
        second = note()
    assert second.at < first.at
    assert check_history().findings == []


def test_a_refusal_is_recorded_after_the_rollback(db):
    with pytest.raises(Conflict), change(SHELL, EDIT, POLICY):
        note(reason="rolled back")
        raise Conflict("Not now.", "busy")
    assert list(Entry.objects.values_list("id", "outcome", "reason")) == [(1, "refused", "Not now.")]


def test_checks_find_nothing_wrong_while_others_write(transactional_db):
    def write():
        for _ in range(25):
            note()
        connection.close()

    writers = [threading.Thread(target=write) for _ in range(3)]
    for writer in writers:
        writer.start()
    findings = []
    while any(writer.is_alive() for writer in writers):
        findings += check_history().findings
    report = check_history()
    assert (findings + report.findings, report.entries) == ([], 75)
