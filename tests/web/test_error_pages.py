import pytest
from django.db import OperationalError, connection
from django.test import Client

from tests.support.people import browser_of
from tests.web.gallery import SECRET

pytestmark = pytest.mark.urls("tests.web.gallery")

FAILURES = [
    ("forbidden", 403, "missing_role", "Not you. &lt;script&gt;"),
    ("conflict", 409, "expired", "Not now."),
    ("down", 503, "store_unavailable", "The job store does not answer."),
    ("unset", 503, "store_unavailable", "RETENTION_STORE_URL"),
    ("crash", 500, "server_error", "could not finish"),
    ("no/such", 404, "not_found", "nothing at this address"),
]


@pytest.fixture
def browser(viewer):
    client = browser_of(viewer)
    client.raise_request_exception = False
    return client


@pytest.mark.parametrize(("how", "status", "code", "says"), FAILURES)
def test_a_failure_as_a_page_a_region_and_json(browser, settings, how, status, code, says):
    settings.RETENTION_ENVIRONMENT = "Production"
    page = browser.get(f"/fail/{how}/")
    region = browser.get(f"/fail/{how}/", headers={"HX-Request": "true"})
    api = browser.get(f"/api/fail/{how}/")
    assert {page.status_code, region.status_code, api.status_code} == {status}
    assert says in page.text and "<h1>" in page.text and "Production" in page.text
    assert says in region.text and "<html" not in region.text
    assert set(api.json()) == {"detail", "code"} and api.json()["code"] == code
    assert SECRET not in page.text + region.text + api.text


def test_an_unset_store_says_what_to_write(browser):
    assert "RETENTION_STORE_URL=mssql://" in browser.get("/fail/unset/").text


def test_a_crash_names_its_line_in_the_log(browser):
    response = browser.get("/fail/crash/")
    assert response["X-Request-ID"] in response.text


@pytest.mark.parametrize("path", ["/requests/", "/no-such-page/", "/api/v1/schema/"])
def test_a_dead_console_database_leaks_nothing(browser, path):
    def dead(*args):
        raise OperationalError(f"password={SECRET}")

    with connection.execute_wrapper(dead):
        response = browser.get(path)
    assert response.status_code == 503
    assert "own database" in response.text and SECRET not in response.text


def test_a_form_without_its_token(viewer):
    response = Client(enforce_csrf_checks=True).post("/preferences/", {"theme": "dark"})
    assert response.status_code == 403 and "This form is out of date" in response.text


def test_a_stranger_sees_no_menu(db, client):
    response = client.get("/no-such-page/")
    assert response.status_code == 404 and 'id="navigation"' not in response.text


def test_another_host_name_is_explained_and_not_repeated(client):
    response = client.get("/", headers={"Host": "elsewhere.example"})
    assert response.status_code == 400
    assert "RETENTION_PUBLIC_URL" in response.text and "elsewhere" not in response.text


def test_a_wrong_method_is_not_a_blank_page(browser):
    response = browser.post("/requests/")
    assert (response.status_code, response["Allow"]) == (405, "GET, HEAD") and "not a page" in response.text


def test_a_form_that_is_too_large(browser, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 100
    response = browser.post("/preferences/", {"theme": "x" * 200})
    assert response.status_code == 400 and "more than one form can carry" in response.text


@pytest.mark.parametrize(
    "url", ["/gallery/?text=a%00", "/gallery/?a%00=b", "/gallery/?a=b&a=%00&a=c", "/fail/%00/"]
)
def test_nul_in_an_address(browser, url):
    response = browser.get(url)
    assert response.status_code == 400 and "\x00" not in response.text


@pytest.mark.parametrize(("body", "charset"), [("login=a%00", "utf-8"), ("login=%2B2AA-", "utf-7")])
def test_unstorable_text_in_a_form(db, client, body, charset):
    kind = f"application/x-www-form-urlencoded; charset={charset}"
    assert client.generic("POST", "/accounts/login/", body, content_type=kind).status_code == 400
