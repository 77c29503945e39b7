import io
import json
import logging
from ipaddress import ip_network

import pytest
from django.urls import path

from retention.config.log_format import JsonLines, TextLines
from retention.config.urls import handler500, urlpatterns  # noqa: F401
from retention.core.log_context import bound
from retention.store.errors import StoreUnavailable
from tests.support.interleaving import raising
from tests.support.people import browser_of
from tests.support.work import approved_purge, finish

logger = logging.getLogger("retention.tests")


def broken_view(request, job):
    int(f"payload of {job}")


urlpatterns = [*urlpatterns, path("broken/<job>/", broken_view)]


@pytest.fixture
def handler():
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(JsonLines())
    logging.root.addHandler(handler)
    yield handler
    logging.root.removeHandler(handler)


@pytest.fixture
def lines(handler):
    return lambda: [json.loads(line) for line in handler.stream.getvalue().splitlines()]


def test_a_request_is_one_line_with_the_id_that_its_answer_carries(viewer, lines):
    response = browser_of(viewer).get("/requests/404/?job=job-7")

    [line] = lines()
    assert line["request_id"] == response["X-Request-ID"]
    assert (line["level"], line["status"], line["address"]) == ("info", 404, "127.0.0.1")
    assert line["message"].startswith("GET /requests/<int:")
    assert "job-7" not in str(line)


@pytest.mark.parametrize(
    ("proxies", "given", "kept"),
    [
        (["127.0.0.1"], "abc123-from-nginx", True),
        ([], "abc123-from-nginx", False),
        (["127.0.0.1"], "a b", False),
    ],
)
def test_only_a_trusted_proxy_may_name_the_request(client, settings, proxies, given, kept):
    settings.RETENTION_TRUSTED_PROXIES = [ip_network(proxy) for proxy in proxies]
    assert (client.get("/healthz", headers={"X-Request-ID": given})["X-Request-ID"] == given) == kept


def test_probes_are_logged_only_when_they_fail(db, client, lines):
    client.get("/healthz")
    client.get("/readyz")

    why, request = lines()
    assert why["message"].startswith("The job store cannot be used: RETENTION_STORE_URL is not set.")
    assert (request["level"], request["message"], request["status"]) == ("warning", "GET /readyz", 503)


@pytest.mark.urls(__name__)
def test_a_crash_is_logged_under_the_request_id_without_what_it_choked_on(viewer, lines, monkeypatch):
    monkeypatch.setattr("retention.web.access.AccessMiddleware.process_view", lambda *_: None)
    browser = browser_of(viewer)
    browser.raise_request_exception = False

    response = browser.get("/broken/job-7/")

    [crash] = [line for line in lines() if "error" in line]
    assert (response.status_code, crash["request_id"]) == (500, response["X-Request-ID"])
    assert crash["error"].startswith("ValueError\n") and "broken_view" in crash["error"]
    assert "job-7" not in str(lines())


def test_every_line_about_a_run_carries_its_id(queue, operator, approver, steps, lines):
    queue.add("dlq", 3)
    run = approved_purge(operator, approver)
    steps.before_write(raising(StoreUnavailable("The link was lost.")))

    finish(run)

    about_it = [(line["level"], line["message"]) for line in lines() if line.get("run_id") == run.pk]
    assert ("warning", f"Run {run.pk} met a transient error: The link was lost.") in about_it
    assert about_it[-1][0] == "info" and "succeeded" in about_it[-1][1]
    assert "someone@example.com" not in str(lines())


def test_a_drivers_error_is_named_but_not_quoted(lines):
    try:
        try:
            raise RuntimeError("near " + "job-7".upper())
        except RuntimeError as error:
            raise StoreUnavailable("The store failed.\nDETAIL: " + "job-7".upper()) from error
    except StoreUnavailable:
        logger.exception("It broke.")

    [line] = lines()
    assert line["error"].startswith("StoreUnavailable: The store failed.\n")
    assert "caused by RuntimeError" in line["error"]
    assert "JOB-7" not in line["error"]


def test_text_cannot_forge_a_second_line(handler):
    handler.setFormatter(TextLines())
    with bound(run=7):
        logger.warning("first\nERROR second")

    [line] = handler.stream.getvalue().splitlines()
    assert line.endswith("WARNING first ERROR second run_id=7")
