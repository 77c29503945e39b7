from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from retention.audit.models import Entry
from retention.runs.models import Pacing
from retention.runs.pacing import change_pacing
from retention.store.rows import Pressure
from retention.store.sql.store import SqlStore
from tests.support.people import browser_of
from tests.support.reading import form_values, region, words

NIGHTS = {"days": [0, 4], "start": "22:00", "end": "06:00"}


def save(actor, **changes):
    browser = browser_of(actor)
    return browser.post("/pacing/change/", {**form_values(browser.get("/pacing/")), **changes})


def window(number, **fields):
    return {f"form-{number}-{name}": value for name, value in fields.items()}


def test_saving_it_untouched_changes_nothing(operator):
    change_pacing(operator, values={"duty_cycle": 0.25, "windows": [NIGHTS], "time_zone": "Asia/Tokyo"})
    assert save(operator).status_code == 302
    assert Entry.objects.filter(action="pacing.change").count() == 1


def test_limits_are_set_and_cleared(operator):
    save(operator, batch_size=200, duty_cycle="0.1", rows_per_second=500, max_log_used_percent="")
    pacing = Pacing.current()
    assert (pacing.batch_size, pacing.duty_cycle, pacing.rows_per_second) == (200, 0.1, 500)
    assert pacing.max_log_used_percent is None
    assert "operator changed the pacing" in words(browser_of(operator).get("/pacing/"))


def test_windows_are_added_and_removed(operator):
    sunday = {"days": [6], "start": "00:00", "end": "00:00"}
    save(operator, **window(0, **NIGHTS), time_zone="Europe/Berlin")
    save(operator, **window(1, **sunday))
    assert (Pacing.current().windows, Pacing.current().time_zone) == ([NIGHTS, sunday], "Europe/Berlin")
    save(operator, **window(0, DELETE="on", start=""))
    assert Pacing.current().windows == [sunday]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"batch_size": 1001}, "Write a number from 1 to 1000"),
        ({"duty_cycle": "0"}, "Write a number from 0.01 to 1"),
        ({"time_zone": "Mars"}, "Mars is not one of the available choices"),
        (window(0, start="22:00", end="06:00"), "Tick at least one day"),
        (window(0, **{**NIGHTS, "end": "25:00"}), "Enter a valid time"),
        ({"form-TOTAL_FORMS": ""}, "ManagementForm data is missing"),
    ],
)
def test_bad_input_changes_nothing(operator, bad, message):
    page = save(operator, rows_per_second=5, **bad)
    assert (page.status_code, message in words(page)) == (400, True)
    assert not Pacing.objects.exists()


def test_a_viewer_reads_it_and_cannot_change_it(operator, viewer):
    change_pacing(operator, values={"batch_size": 200, "windows": [NIGHTS]})
    page = browser_of(viewer).get("/pacing/")
    assert "Rows in a batch 200" in words(page)
    assert "Mon, Fri: 22:00–06:00 (UTC)" in words(page)
    assert not form_values(page)
    assert save(viewer, batch_size=1).status_code == 403


def test_signals(queue, operator, monkeypatch):
    queue.add("hot", age=timedelta(minutes=10), scheduled_at_utc="2020-01-01 00:00:00.0000000")
    change_pacing(operator, values={"max_queue_lag_seconds": 60})
    browser = browser_of(operator)
    assert "Too high: runs are waiting Transaction log Unavailable" in words(
        region(browser, "/pacing/signals/")
    )
    monkeypatch.setattr(SqlStore, "pressure", lambda store: Pressure(0, 95))
    assert "oldest due job Transaction log 95% Too high" in words(region(browser, "/pacing/signals/"))


def test_with_the_store_down_the_signals_are_unavailable_and_the_form_works(operator, take_store_down):
    take_store_down()
    text = words(region(browser_of(operator), "/pacing/signals/"))
    assert (text.count("Unavailable"), "The job store cannot be used" in text) == (2, True)
    assert save(operator, batch_size=5).status_code == 302


def test_a_window_that_closes_as_it_opens_is_refused_but_a_stored_one_is_put_in_words(operator):
    window = {"days": [0], "start": "03:00", "end": "03:00"}
    with pytest.raises(ValidationError, match="Window 1 opens and closes at 03:00"):
        change_pacing(operator, values={"windows": [window]})
    change_pacing(operator, values={"windows": [window | {"end": "04:00"}]})
    Pacing.objects.update(windows=[window])
    assert change_pacing(operator, values={"windows": [window], "rows_per_second": 5}).rows_per_second == 5
    assert "Window 1 is open for 24 hours" in words(browser_of(operator).get("/pacing/"))
