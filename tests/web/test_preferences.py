import pytest

from retention.safeguards.services import change_safeguards
from tests.support.people import api_of, browser_of

pytestmark = pytest.mark.urls("tests.web.gallery")


@pytest.mark.parametrize(
    ("cookies", "shown"),
    [
        ({}, "00:00 UTC"),
        ({"browser_time_zone": "Europe/Berlin"}, "01:00 CET"),
        ({"browser_time_zone": "Europe/Berlin", "time_zone": "Asia/Dubai"}, "04:00 UTC+04"),
        ({"browser_time_zone": "Europe/Berlin", "time_zone": "Europe"}, "01:00 CET"),
        ({"browser_time_zone": "Mars/Olympus", "time_zone": "../UTC"}, "00:00 UTC"),
    ],
)
def test_the_viewers_zone(viewer, cookies, shown):
    browser = browser_of(viewer)
    browser.cookies.load(cookies)
    assert f">10 Mar 2026, {shown}</time>" in browser.get("/gallery/").text


def test_the_api_keeps_to_utc(operator, approver):
    change_safeguards(operator, values={"minimum_dlq_days": 10}, reason="Agreed")
    api = api_of(operator)
    api.cookies.load({"time_zone": "Asia/Dubai"})
    assert api.get("/api/v1/requests/").json()["results"][0]["created_at"].endswith("Z")


def test_one_switch_leaves_the_others(db, client):
    client.post("/preferences/", {"time_zone": "Asia/Tokyo", "language": "ru"})
    assert set(client.post("/preferences/", {"theme": "dark"}).cookies) == {"theme"}
    page = client.get("/preferences/").text
    assert '<html lang="ru" data-theme="dark"' in page and '"Asia/Tokyo" selected' in page
    client.post("/preferences/", {"theme": "auto"})
    assert 'data-theme="auto"' in client.get("/preferences/").text


@pytest.mark.parametrize("field", ["theme", "language", "time_zone"])
def test_an_unknown_choice_is_refused(db, client, field):
    response = client.post("/preferences/", {field: "nope"})
    assert response.status_code == 400 and set(response.cookies) <= {"csrftoken"}


@pytest.mark.parametrize(
    "away",
    [
        "https://example.com/",
        "//example.com",
        "/\\example.com",
        "javascript:alert(1)",
        "/\t/example.com",
        "x",
    ],
)
def test_it_returns_only_to_this_site(db, client, away):
    assert client.post("/preferences/", {"theme": "dark", "next": away}).url == "/"
    assert client.post("/preferences/", {"theme": "dark", "next": "/requests/?q=a"}).url == "/requests/?q=a"
