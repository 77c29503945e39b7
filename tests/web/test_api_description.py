import pytest
from drf_spectacular.validation import validate_schema

from tests.support.people import api_of, browser_of, person

URL = "/api/v1/schema/"


@pytest.mark.parametrize("client_of", [api_of, browser_of])
def test_a_token_or_a_session_reads_it(viewer, client_of):
    schema = client_of(viewer).get(URL).json()
    validate_schema(schema)
    assert "409" in schema["paths"]["/api/v1/requests/{id}/approve/"]["post"]["responses"]


def test_nobody_else_does(db, client):
    assert client.get(URL).status_code == 401
    assert browser_of(person("newcomer")).get(URL).status_code == 403


def test_the_page_shows_every_route(viewer):
    browser = browser_of(viewer)
    page = browser.get("/api-reference/").text
    assert all(f">{path}<" in page for path in browser.get(URL).json()["paths"])
    assert "results[].left_out.held" in page


def test_a_browser_is_shown_it_as_a_page(viewer):
    browser, as_page = browser_of(viewer), {"Accept": "text/html,*/*;q=0.8"}

    assert browser.get(URL, headers=as_page).url == "/api-reference/"
    assert "paths" in browser.get(f"{URL}?download", headers=as_page).json()
