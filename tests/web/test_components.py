import html
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.contrib.staticfiles.finders import find
from django.core.exceptions import ValidationError
from django.utils import timezone

from approvals.errors import Conflict, Forbidden
from retention.web import charts
from retention.web.forms import MomentInput, errors_on, status_of
from tests.support.people import browser_of, person
from tests.web.gallery import MARKUP, SampleForm

pytestmark = pytest.mark.urls("tests.web.gallery")

DAYS = [datetime(2026, 3, day, tzinfo=UTC) for day in (1, 2, 3)]


def test_peoples_text_stays_text_and_nothing_is_inline(viewer):
    page = browser_of(viewer).get("/gallery/", {"text": MARKUP, "queue": MARKUP}).text
    assert "<b>bold" not in page and html.escape(MARKUP) in page
    assert not re.search(r"<script(?![^>]* src=)|<style| style=", page)


def test_a_chip_removes_one_value_and_returns_to_the_first_page(viewer):
    page = browser_of(viewer).get("/gallery/?view=all&queue=a&queue=b&reason=7&text=&older=5").text
    links = {
        label: html.unescape(url)
        for url, label in re.findall(r'href="([^"]*)" aria-label="Remove the filter ([^"]*)"', page)
    }
    assert links == {
        "Queue: a": "?view=all&queue=b&reason=7",
        "Queue: b": "?view=all&queue=a&reason=7",
        "Reason: Timeout": "?view=all&queue=a&queue=b",
    }
    assert 'href="?view=all">Clear all' in page


def test_a_long_list_of_ids_is_folded_and_counted(viewer):
    page = browser_of(viewer).get("/gallery/").text
    assert "and 897 more" in page and "400 more are not listed here" in page


def test_help_and_errors_are_tied_to_their_fields():
    form = str(SampleForm({"keep": "soon"}))
    described = " ".join(re.findall(r'aria-describedby="([^"]*)"', form)).split()
    assert {"id_keep_helptext", "id_keep_error", "id_table_error"} <= set(described)
    assert all(f'id="{target}"' in form for target in described + re.findall(r'href="#([^"]*)"', form))


@pytest.mark.parametrize(
    ("error", "errors", "status"),
    [
        (ValidationError({"days": ["100% wrong"]}), {"keep": ["100% wrong"]}, 400),
        (ValidationError({"other": ["Wrong"]}), {"__all__": ["Wrong"]}, 400),
        (ValidationError("Wrong"), {"__all__": ["Wrong"]}, 400),
        (Forbidden("Not you", "own_request"), {"__all__": ["Not you"]}, 403),
        (Conflict("Not now", "expired"), {"__all__": ["Not now"]}, 409),
    ],
)
def test_a_services_answer_lands_on_the_form(error, errors, status):
    form = SampleForm({"keep": 1, "table": "a", "reason": "Why"})
    assert form.is_valid()
    with errors_on(form, rename={"days": "keep"}):
        raise error
    assert (form.errors, status_of(form)) == (errors, status)


def test_a_time_with_an_offset_is_edited_in_the_viewers_zone():
    with timezone.override("Asia/Tokyo"):
        assert MomentInput().format_value("2026-03-01T00:00:00Z") == "2026-03-01T09:00:00"
        assert MomentInput().format_value("soon") is None


@pytest.mark.parametrize(
    ("cutoff", "position"),
    [(DAYS[0] - timedelta(days=9), 0.5), (DAYS[0], 1), (DAYS[1] + timedelta(hours=6), 2.25), (DAYS[2], 3)],
)
def test_where_the_cutoff_is_drawn(cutoff, position):
    assert charts.histogram("Ages", DAYS, [1, 2, 3, 4], cutoff=cutoff).cutoff.position == position


def test_a_histograms_bars():
    chart = charts.histogram(
        "Ages",
        DAYS,
        [5, 0, 3, 4],
        expired=[5, 0, 1, 0],
        link=lambda start, end: f"{start and start.day}-{end and end.day}",
    )
    spec = json.loads(chart.as_json())
    assert spec["labels"] == ["Before 1 Mar", "1 Mar", "2 Mar", "3 Mar"]
    assert spec["urls"] == ["None-1", "", "2-3", "3-None"]
    assert [series["values"] for series in spec["series"]] == [[0, 0, 2, 4], [5, 0, 1, 0]]


def test_a_region_is_a_whole_page_without_htmx(viewer):
    browser = browser_of(viewer)
    page, part = (
        browser.get("/gallery/last-poll/"),
        browser.get("/gallery/last-poll/", headers={"HX-Request": "true"}),
    )
    assert (page.status_code, part.status_code) == (200, 286)
    assert "<h1>" in page.text and "Finished" in page.text and "<h1>" not in part.text


def test_the_menu_follows_roles_and_marks_the_page(viewer, auditor):
    def links(actor, path="/requests/"):
        return re.findall(
            r'class="menu-item" href="([^"]*)"( aria-current)?', browser_of(actor).get(path).text
        )

    assert ("/audit/", "") in links(auditor) and ("/audit/", "") not in links(viewer)
    assert [url for url, current in links(viewer) if current] == ["/requests/"]
    assert ("/requests/", "") not in links(person("newcomer"), "/preferences/")


def test_every_icon_that_a_template_names_exists():
    known = set(re.findall(r'<symbol id="([\w-]+)"', Path(find("vendor/lucide/icons.svg")).read_text()))
    sources = [path.read_text() for path in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html")]
    used = {name for source in sources for name in re.findall(r'\bicon[ =]"([\w-]+)"', source)}
    assert used and not used - known
