import pytest

from approvals import services
from retention.accounts.models import RoleGrant
from tests.support.factories import RoleGrantFactory
from tests.support.people import browser_of, person
from tests.support.reading import look, words


def test_it_says_who_why_what_and_where(ask, approver, settings):
    settings.RETENTION_ENVIRONMENT = "Production"
    page = look(approver, ask(reason="<i>Poison</i> jobs", warnings=["No export"], destroys=True))
    text = words(page)
    for expected in (
        "operator asked",
        "<i>Poison</i> jobs",
        "Jobs 12,408",
        "Environment Production",
        "Job store",
    ):
        assert expected in text
    assert text.index("No export") < text.index("operator asked")
    assert '<button class="button wide danger">Approve purge of 12,408 jobs' in page.text


def test_only_destruction_is_red(ask, approver):
    assert "danger" not in look(approver, ask(warnings=["Same mailbox"])).text


def test_it_warns_when_nobody_can_approve(ask, operator):
    request = ask()
    assert "Nobody can approve" not in words(look(operator, request))
    RoleGrant.objects.filter(role="approver").delete()
    assert "Nobody can approve" in words(look(operator, request))


def test_a_new_approver_is_told_why_not(ask):
    request, late = ask(), person("late")
    RoleGrantFactory(user=late.user, role="approver")
    assert "You became an approver after" in words(look(late, request))


def test_a_request_with_a_passing_obstacle_can_be_rejected_but_not_approved(ask, kind, approver):
    request = ask()
    kind.is_ready = False
    page = look(approver, request)
    assert "It cannot be approved now A run is still going." in words(page)
    assert 'aria-disabled="true"' in page.text and "/reject/" in page.text


def test_an_old_sign_in_is_offered_the_way_to_renew_it(ask, approver, settings, monkeypatch):
    request = ask()
    settings.RETENTION_REQUIRE_TOTP = True
    monkeypatch.setattr("retention.accounts.middleware.has_totp", lambda user: True)
    monkeypatch.setattr("retention.accounts.assurance.is_recent", lambda actor: False)
    assert f'href="/accounts/confirm/?next=/requests/{request.pk}/"' in look(approver, request).text


def test_it_polls_only_while_preparing(ask, operator):
    request, browser = ask(preparing=True), browser_of(operator)
    poll = f"{request.get_absolute_url()}prepared/"
    assert f'hx-get="{poll}"' in look(operator, request).text
    assert "HX-Refresh" not in browser.get(poll).headers
    services.fail(request.pk, why="No row matches.")
    assert browser.get(poll)["HX-Refresh"] == "true"
    page = look(operator, request)
    assert "hx-get" not in page.text and "No row matches." in words(page)


def test_only_auditors_get_the_audit_link(ask, auditor, approver):
    request = ask()
    link = f"?subject=request:{request.pk}"
    assert link in look(auditor, request).text and link not in look(approver, request).text


def test_a_copy_is_offered_only_to_those_who_can_make_it(ask, kind, approver, admin, viewer):
    request = ask()
    kind.copy_url = lambda request: "/people/invite/?copy=1"
    assert "Copy into" not in words(look(admin, request))
    services.reject(approver, request.pk)
    assert "Copy into" in words(look(admin, request)) and "Copy into" not in words(look(viewer, request))


@pytest.mark.parametrize("route", ["404/", "9" * 30 + "/", "404/prepared/", "404/approve/"])
def test_no_such_request(approver, route):
    assert browser_of(approver).get(f"/requests/{route}").status_code == 404
