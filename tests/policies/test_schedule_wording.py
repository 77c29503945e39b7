from datetime import UTC, datetime

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.utils import translation

from retention.policies.models import Policy
from retention.policies.services import change_policy
from retention.policies.wording import schedule_in_words
from tests.policies.pages import region
from tests.support.people import browser_of
from tests.support.work import policy


def test_a_schedule_reads_as_words_with_its_next_three_times(operator):
    query = {"preset": "custom", "schedule": "0 22 * * 1-5", "time_zone": "Europe/Berlin"}
    with time_machine.travel(datetime(2026, 3, 26, 12, tzinfo=UTC)):
        browser = browser_of(operator)
        shown = region(browser, "/policies/editor/schedule/", query)
        assert "five cron fields" in region(browser, "/policies/editor/schedule/", query | {"schedule": "x"})
    assert shown.startswith("Monday to Friday at 22:00 (Europe/Berlin) Thu 26 Mar 2026, 21:00 UTC")
    assert "Fri 27 Mar 2026, 21:00 UTC" in shown
    assert "Mon 30 Mar 2026, 20:00 UTC" in shown


def test_schedules_in_words():
    assert schedule_in_words("5 * * * *") == "Every hour, at minute 5"
    assert schedule_in_words("0 3 * * 0") == schedule_in_words("0 3 * * 7") == "Every week: Sunday at 03:00"
    assert schedule_in_words("0 3 1 * *") == "On day 1 of every month at 03:00"
    assert "Monday" in schedule_in_words("0 3 1 * 1")
    assert "minute" in schedule_in_words("*/10 * * * *")
    with translation.override("ru"):
        assert "*/10 * * * *" in schedule_in_words("*/10 * * * *")


def test_an_uneven_step_is_said_as_it_runs():
    assert schedule_in_words("*/90 * * * *") == "Every hour, at minute 0"
    assert schedule_in_words("0 */24 * * *") == "Every day at 00:00"
    assert schedule_in_words("*/45 * * * *") == schedule_in_words("0,45 * * * *")


@pytest.mark.parametrize("line", ["*/90 * * * *", "0 */36 * * *", "0 0 */45 * *", "5,0-59/61 * * * *"])
def test_a_step_longer_than_its_field_is_refused_but_a_stored_one_works(operator, line):
    with pytest.raises(ValidationError, match="more often than it reads"):
        policy(operator, schedule=line)
    query = {"preset": "custom", "schedule": line, "time_zone": "UTC"}
    assert "more often than it reads" in region(browser_of(operator), "/policies/editor/schedule/", query)
    stored = policy(operator)
    Policy.objects.update(schedule=line)
    assert change_policy(operator, stored.pk, terms={"enabled": False}).schedule == line
