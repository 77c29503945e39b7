"""Downloading a set, uploading one, and what its approver sees."""

from datetime import timedelta

from django.core.files.uploadedfile import SimpleUploadedFile

from approvals.models import Request
from retention.policies.models import Policy
from tests.security.test_forms import Forms
from tests.support.people import browser_of
from tests.support.work import policy

UPLOAD = "/policy-set/upload/"


def confirm(browser, page, **typed):
    [values] = [values for _address, values in Forms(page).found if "planned" in values]
    return browser.post(UPLOAD, values | typed)


def test_a_download_can_be_edited_and_uploaded_and_the_approver_sees_its_effect(queue, operator, approver):
    queue.add("archive", 3, age=timedelta(days=50))
    policy(operator, keep="90d", export=True, export_keep="7y")
    browser = browser_of(operator)
    for name in ("policies.json", "policies.yaml"):
        content = browser.get(f"/policy-set/{name}").content
        assert "already those" in browser.post(UPLOAD, {"file": SimpleUploadedFile(name, content)}).text
    page = browser.post(UPLOAD, {"text": content.decode().replace("90d", "40d").replace("7y", "6y")})

    assert "Request approval for 3 more rows to go" in page.text and not Request.objects.exists()
    assert confirm(browser, page, reason="").status_code == 400
    address = confirm(browser, page, reason="Disk is short")["Location"]
    seen = browser_of(approver).get(address).text
    assert "<del>90 days</del> → <ins>40 days</ins>" in seen and "<ins>6 years</ins>" in seen
    assert "exports stay 6 years instead of 7 years" in seen
    assert browser_of(approver).get(f"{address}policy-set/").context["counted"]["newly"] == 3


def test_only_the_plan_that_was_shown_is_applied(queue, operator):
    browser = browser_of(operator)
    page = browser.post(UPLOAD, {"text": "policies: [{table: archive, queue: <b>x, keep: 30d}]"})
    policy(operator, queue="<b>x", keep="20d")
    again = confirm(browser, page)

    assert "<b>x" not in page.text
    assert (again.status_code, Policy.objects.get().keep) == (409, "20d")
    assert confirm(browser, again).status_code == 302
    assert Policy.objects.get().keep == "30d"


def test_a_refused_file_is_shown_with_its_errors(operator):
    browser, text = browser_of(operator), "policies:\n- {table: archive, keep: soon}"
    page = browser.post(UPLOAD, {"text": text})

    assert page.status_code == 400 and "Line 2, entry 1, keep" in page.text and text in page.text
    assert "The file is empty" in browser.post(UPLOAD, {"file": SimpleUploadedFile("p.yaml", b"")}).text
    assert "not both" in browser.post(UPLOAD, {"file": SimpleUploadedFile("p.yaml", b"a"), "text": "b"}).text
