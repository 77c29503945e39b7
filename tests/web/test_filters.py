from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.template import Context, Template
from django.utils import translation
from django.utils.html import strip_tags

NOW = datetime(2026, 3, 10, 12, tzinfo=UTC)


def shown(expression, value):
    html = Template("{% load ui %}{{ value|" + expression + " }}").render(Context({"value": value}))
    return strip_tags(html).replace("\xa0", " ")


@pytest.mark.parametrize(
    ("expression", "value", "expected"),
    [
        ("number", 1234567, "1,234,567"),
        ("number", 0, "0"),
        ("number:1", 1234.56, "1,234.6"),
        ("bytes", 1536, "1.5 KB"),
        ("percent_of:1000", 1, "&lt;1%"),
        ("percent_of:1000", 999, "&gt;99%"),
        ("percent_of:1000", 1000, "100%"),
        ("percent_of:0", 0, "—"),
        ("failure_reason", 0, "MaxRetriesExceeded"),
        ("failure_reason", 42, "#42"),
        ("name", "<b>", "&lt;b&gt;"),
        ("duration", 0, "0 s"),
        ("duration", 0.042, "42 ms"),
        ("duration", 2.54, "2.5 s"),
        ("duration", 59.7, "1 min"),
        ("duration", 125, "2 min 5 s"),
        ("duration", timedelta(days=3, hours=4, minutes=5), "3 d 4 h"),
        ("moment", "2026-03-10 11:59:59.9999999", "10 Mar 2026, 11:59 UTC"),
        ("exact", "2026-03-10T14:00:05+02:00", "10 Mar 2026, 12:00:05 UTC"),
        ("ago", NOW - timedelta(seconds=59), "just now"),
        ("ago", NOW - timedelta(minutes=1), "1 minute ago"),
        ("ago", NOW - timedelta(hours=47), "47 hours ago"),
        ("ago", NOW - timedelta(days=29, hours=23), "29 days ago"),
        ("ago", NOW + timedelta(hours=71, minutes=59), "in 3 days"),
        ("ago", NOW + timedelta(seconds=30), "in under a minute"),
    ],
)
def test_what_a_filter_shows(expression, value, expected):
    with time_machine.travel(NOW, tick=False):
        assert shown(expression, value) == expected


@pytest.mark.parametrize(
    "name",
    ["number", "bytes", "percent_of:5", "failure_reason", "name", "duration", "moment", "exact", "ago"],
)
def test_a_missing_value_is_a_dash(name):
    assert shown(name, None) == shown(name, "") == "—"


def test_numbers_follow_the_language():
    with translation.override("ru"):
        assert shown("number:1", 12408.5) == "12 408,5"


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Tokyo"])
@pytest.mark.parametrize("stamp", ["0001-01-01 00:00:00.0000000", "9999-12-31 23:59:59.9999999"])
def test_the_ends_of_time_still_show(settings, zone, stamp):
    settings.TIME_ZONE = zone
    assert stamp[:4] in shown("moment", stamp) and "years" in shown("ago", stamp)
