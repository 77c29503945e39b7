from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from approvals.models import Request
from retention.core.actors import WORKER
from retention.holds.counting import count_hold
from retention.holds.models import Hold
from retention.holds.services import add_ids, create_hold, filter_summary, place_hold
from retention.runs.services import start_cleanup
from retention.store.connection import open_store
from retention.store.filters import Filter
from tests.policies.pages import HTMX, MARKUP, fields, region, submit, words
from tests.support.people import api_of, browser_of
from tests.support.reading import queries_of
from tests.support.work import approve, finish, policy

NEW = "/holds/new/"


@pytest.fixture
def browser(operator, queue):
    return browser_of(operator)


def hold(operator, table="dlq", reason="Dispute", **parts):
    return place_hold(operator, table=table, filter=parts or {"queues": ["mail"]}, reason=reason)


def place(browser, url=NEW, **typed):
    """Past the warning, which must come."""
    warning = submit(browser, url, **typed)
    assert "The hold is not placed yet" in words(warning)
    assert not Hold.objects.exists()
    return browser.post(NEW, fields(warning))


def upload(text, encoding="utf-8"):
    return SimpleUploadedFile("ids.csv", text.encode(encoding))


def test_the_address_fills_in_the_form(browser):
    browser.cookies["browser_time_zone"] = "Asia/Tokyo"
    query = "table=dlq&queues=mail&queues=a,b&types=SendMail&failure_reasons=7&failure_reasons=42"
    query += "&after=2026-01-01T00:00:00Z&before=2026-02-01T00:00:00.25%2B01:00"
    answer = place(browser, f"{NEW}?{query}", reason="Dispute")
    assert answer.url == Hold.objects.get().get_absolute_url()
    assert Filter.from_json(Hold.objects.get().conditions) == Filter(
        queues=("mail", "a,b"),
        types=("SendMail",),
        failure_reasons=(7, 42),
        after=datetime(2026, 1, 1, tzinfo=UTC),
        before=datetime(2026, 1, 31, 23, 0, 1, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("query", "placed"),
    [
        ("table=archive&all_queues=true&failure_reasons=7", {"all_queues": True}),
        ("ids=a,b", {"ids": ["a,b"]}),
        ("ids=a,b&ids=c", {"ids": ["a,b", "c"]}),
        ("queues=+mail", {"queues": ["mail", " mail"]}),
        ("queues=mail&after=soon&before=9999-12-31T23:59:59.5&failure_reasons=x", {"queues": ["mail"]}),
    ],
)
def test_other_addresses(browser, query, placed):
    place(browser, f"{NEW}?{query}", reason="Dispute")
    assert filter_summary(Hold.objects.get()) == placed


def test_an_upload_says_what_was_read_and_what_matches_no_row(browser, queue):
    first, second = queue.add("dlq", 2)
    listed = upload(f'Id\r\n"{first.upper()}"\r\n\r\n{second}\r\n{first}\r\ngone\r\n', "utf-16")
    url = place(browser, id_file=listed, reason="Dispute").url
    assert "3 ids were read. 1 id matches no row." in words(browser.get(url))
    rows = region(browser, f"{url}rows/")
    assert "Rows now 2 Ids given 3 Ids that match no row 1" in rows
    assert "other parts. gone" in rows
    assert browser.get(f"{url}ids.txt").getvalue().decode().split() == [first.upper(), second, "gone"]


@pytest.mark.parametrize(
    ("typed", "field", "message"),
    [
        ({}, "queues", "Name a queue"),
        ({"types": "SendMail"}, "queues", "Name a queue"),
        ({"queues": "mail", "all_queues": "on"}, "all_queues", "not both"),
        ({"queues": "q" * 256}, "queues", "longer than 255"),
        ({"queues": "mail", "after": "2026-02-01T00:00", "before": "2026-01-01T00:00"}, "after", "earlier"),
        ({"queues": "mail", "after": "0001-01-01T00:00"}, "after", "Write a time"),
        ({"queues": "mail", "reason": " "}, "reason", "Say why"),
        ({"queues": "mail", "ids": "a,mail\nb,sms"}, "ids", "Line 1"),
        ({"queues": "mail", "id_file": "Id\n"}, "id_file", "There is no id"),
        ({"queues": "mail", "id_file": ""}, "id_file", "empty"),
        ({"ids": "a", "id_file": "b"}, "ids", "not both"),
        ({"queues": "mail", "id_file": "b", "reason": ""}, "id_file", "Choose the file again"),
    ],
)
def test_bad_input_is_shown_at_its_field(browser, typed, field, message):
    files = {"id_file": upload(typed["id_file"])} if "id_file" in typed else {}
    answer = submit(browser, NEW, **{"reason": "Dispute", **typed, **files})
    assert answer.status_code == 400
    assert message in answer.context["form"].errors[field][0]
    assert not Hold.objects.exists()


def test_a_list_that_matches_is_placed_at_once(browser, queue):
    first, second = queue.add("dlq", 2)
    url = submit(browser, NEW, ids=f"1. {{{first}}}\n2. `{second}`\n3. {second}", reason="Dispute").url
    assert "2 ids were read. 1 repeat was left out. Every id matches a row." in words(browser.get(url))


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        (
            {"ids": "kept"},
            "Some ids are in the archive, and this hold is on the DLQ. 1 id matches nothing: kept",
        ),
        ({"ids": "failed\ngone"}, "Some ids are in no table."),
        ({"ids": "failed", "queues": "imports"}, "the hold's other parts leave them out"),
        ({"queues": "images, imports"}, "“images, imports” is read as one name"),
        ({"queues": "images\nimprots"}, "Did you mean “imports”?"),
        ({"queues": "images", "types": "Resize"}, "No job in this table has the type “Resize”"),
        ({"queues": "images", "before": "2001-01-01T00:00"}, "all outside its period"),
        ({"queues": "imports"}, "Rows in the other table do match"),
    ],
)
def test_a_hold_that_misses_is_warned_of_first_with_the_likely_cause(browser, operator, queue, typed, cause):
    queue.add("dlq", id="failed", queue="images")
    queue.add("archive", id="kept", queue="imports")
    warning = submit(browser, NEW, reason="Dispute", **typed)
    assert cause in words(warning)
    # Having seen one warning does not excuse the next mistake.
    assert browser.post(NEW, fields(warning) | {"queues": "another"}).status_code == 409
    assert not Hold.objects.exists()


def test_a_script_can_ask_for_the_warnings(operator, queue):
    queue.add("archive", id="kept")
    body = {"table": "dlq", "filter": {"ids": ["kept"]}}
    found = api_of(operator).post("/api/v1/holds/preview/", body).json()
    assert (found["matches_a_row"], found["unmatched_ids"], found["unmatched_sample"]) == (False, 1, ["kept"])
    assert "in the archive" in found["warnings"][1]


def test_a_release_shows_ids_that_were_added_meanwhile(browser, operator):
    held = hold(operator, ids=["a"])
    opened = fields(browser.get(url := f"/holds/{held.pk}/release/")) | {"reason": "Settled"}
    add_ids(held, ["b"])
    assert "Changed while this page was open" in words(again := browser.post(url, opened))
    assert not Request.objects.exists()
    assert browser.post(url, fields(again)).status_code == 302


def test_a_misspelt_queue_shows_as_covering_nothing(browser, operator, queue):
    queue.add("dlq", 3)
    assert "MAIL 3 mial 0" in region(browser, f"/holds/{hold(operator, queues=['mial', 'MAIL']).pk}/rows/")
    assert "No row matches" in region(browser, f"/holds/{hold(operator, queues=['mial']).pk}/rows/")


def test_it_is_taking_effect_until_the_earlier_batch_is_settled(browser, operator, queue, steps):
    queue.add("archive", 3)
    seen = {}

    def place_and_look():
        seen["url"] = url = hold(operator, "archive").get_absolute_url()
        seen["other table"] = words(browser.get(hold(operator).get_absolute_url()))
        seen["pages"] = [words(browser.get(page)) for page in (url, "/holds/")]
        seen["poll"] = browser.get(f"{url}effect/", headers=HTMX).headers
        seen["api"] = api_of(operator).get(f"/api/v1{url}").json()["state"]

    steps.before_write(place_and_look)
    finish(start_cleanup(operator, policy(operator).pk))
    assert all("Taking effect" in page for page in seen["pages"])
    assert "Taking effect" not in seen["other table"]
    assert (seen["api"], "HX-Refresh" in seen["poll"]) == ("taking_effect", False)
    assert browser.get(f"{seen['url']}effect/", headers=HTMX)["HX-Refresh"] == "true"
    assert "In force" in words(browser.get(seen["url"]))


def test_a_falling_count_is_shown(browser, queue):
    keys = queue.add("dlq", 5)
    url = submit(browser, NEW, queues="mail", reason="Dispute").url
    queue.requeue(keys[0])
    queue.remove("dlq", keys[1])
    with open_store() as store:
        count_hold(store, Hold.objects.get())
    assert "2 rows lower than the one before" in words(browser.get(url))
    assert "3 fell by 2" in words(browser.get("/holds/"))


def test_release_is_a_request(browser, operator, approver):
    url = hold(operator).get_absolute_url()
    assert submit(browser, f"{url}release/").status_code == 400
    assert submit(browser, f"{url}release/", reason="Settled").url == Request.objects.get().get_absolute_url()
    assert "Request its release" not in words(browser.get(url))
    assert "In force Release requested" in words(browser.get("/holds/"))

    approve(approver, Request.objects.get())
    assert "No hold is in force" in words(browser.get("/holds/"))
    assert "Released" in words(browser.get("/holds/?show=ended"))
    assert f"Request {Request.objects.get().pk}" in words(browser.get(url))
    assert browser.post(f"{url}release/", {"reason": "Again"}).status_code == 409


def test_a_restores_hold_lapses(browser):
    for days in (-1, 7):
        create_hold(WORKER, "dlq", Filter(ids=("a",)), "Restored", lapses_at=timezone.now() + timedelta(days))
    assert "The worker In force lapses in 7 days" in words(browser.get("/holds/"))
    assert "Lapsed" in words(browser.get("/holds/?show=ended"))


def test_a_hold_is_placed_while_the_job_store_is_down(browser, take_store_down):
    take_store_down()
    url = submit(browser, NEW, ids="a, b", reason="Dispute").url
    page = words(browser.get(url))
    assert "2 ids were read." in page
    assert "has not made its first daily count" in page
    assert browser.get(f"{url}rows/", headers=HTMX).status_code == 503


def test_a_viewer_sees_no_controls_and_can_use_none(viewer, operator):
    url, browser = hold(operator).get_absolute_url(), browser_of(viewer)
    assert NEW not in browser.get("/holds/").text
    assert not fields(browser.get(url))
    assert f"{url}release/" not in browser.get(url).text
    assert [browser.post(each).status_code for each in (NEW, f"{url}release/")] == [403, 403]


def test_the_list_has_a_fixed_number_of_queries(browser, operator):
    submit(browser, f"/holds/{hold(operator).pk}/release/", reason="Settled")
    few = queries_of(browser, "/holds/")
    for name in "abc":
        submit(browser, f"/holds/{hold(operator, ids=[name]).pk}/release/", reason="Settled")
    assert queries_of(browser, "/holds/") == few


def test_markup_is_text(browser, operator):
    url = hold(operator, reason=MARKUP, queues=[MARKUP], types=[MARKUP], ids=[MARKUP]).get_absolute_url()
    for page in ("/holds/", url, f"{url}rows/", f"{url}release/", f"{NEW}?queues={MARKUP}&ids={MARKUP}"):
        text = browser.get(page).text
        assert "&lt;img" in text
        assert "<img src=x" not in text
