from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.urls import reverse
from django.utils import timezone

from approvals.errors import Forbidden
from retention.accounts import access
from retention.accounts.assurance import check_assurance, has_totp
from retention.core.actors import Channel
from tests.accounts.steps import approve, code, enrol, entries, sign_in, signed_in_as, whole_history
from tests.support.installation import PASSWORD
from tests.support.people import browser_of


def with_code(name, typed):
    client = sign_in(name)
    client.answer = client.post(reverse("mfa_authenticate"), {"code": typed})
    return client


def test_adding_an_app_needs_its_code_and_ends_other_sessions(viewer):
    client, other, url = sign_in("viewer"), sign_in("viewer"), reverse("accounts:add_totp")
    secret = client.get(url).context["secret"]

    assert client.post(url, {"code": code(secret, steps_ahead=9)}).status_code == 400
    assert not has_totp(viewer.user)
    codes = client.post(url, {"code": code(secret)}).context["codes"]

    assert len(set(codes)) == 10
    assert (signed_in_as(client), signed_in_as(other)) == ("viewer", None)
    assert len(entries("account.add_totp", outcome="ok")) == 1
    assert secret not in whole_history()


def test_the_password_alone_no_longer_signs_in_and_a_code_works_once(viewer):
    enrol(viewer)
    typed = code(steps_ahead=1)

    assert signed_in_as(sign_in("viewer")) is None
    assert signed_in_as(with_code("viewer", typed)) == "viewer"
    assert signed_in_as(with_code("viewer", typed)) is None
    assert [e.details for e in entries("account.sign_in")] == [
        {"method": "password", "second_factor": "totp"},
        {"code": "wrong_code"},
    ]


def test_a_post_with_no_code_gets_the_form_again(viewer):
    enrol(viewer)

    assert list(sign_in("viewer").post(reverse("mfa_authenticate")).context["form"].errors) == ["code"]


def test_guessing_codes_is_rate_limited_across_sign_ins(viewer):
    enrol(viewer)
    for _ in range(5):
        with_code("viewer", "abcdef")

    assert "Too many failed attempts" in with_code("viewer", code(steps_ahead=1)).answer.text


def test_a_recovery_code_works_once_and_not_after_renewal(viewer):
    first, second, *_ = enrol(viewer)

    client = with_code("viewer", first)
    assert signed_in_as(client) == "viewer"
    assert signed_in_as(with_code("viewer", first)) is None
    renewed = client.post(reverse("accounts:renew_codes")).context["codes"]
    assert signed_in_as(with_code("viewer", second)) is None
    assert signed_in_as(with_code("viewer", renewed[0])) == "viewer"


def test_removing_the_app(viewer):
    enrol(viewer)

    browser_of(viewer).post(reverse("accounts:remove_totp"))

    assert signed_in_as(sign_in("viewer")) == "viewer"
    assert len(entries("account.remove_totp")) == 1


def test_signing_in_again_needs_the_code_too(viewer):
    enrol(viewer)
    client, confirm = browser_of(viewer), reverse("accounts:confirm")

    with time_machine.travel(timezone.now() + timedelta(minutes=16)):
        for form in (
            {"password": PASSWORD},
            {"password": PASSWORD, "code": "0"},
            {"password": "x", "code": code()},
        ):
            assert client.post(confirm, form).status_code == 400
        assert client.get(reverse("accounts:new_token")).status_code == 302
        assert client.post(confirm, {"password": PASSWORD, "code": code()}).status_code == 302
        assert client.get(reverse("accounts:new_token")).status_code == 200


def test_where_an_app_is_required_no_other_page_opens_without_one(viewer, settings):
    settings.RETENTION_REQUIRE_TOTP = True
    client, add = sign_in("viewer"), reverse("accounts:add_totp")

    for page in ("accounts:people", "accounts:new_token", "requests:inbox"):
        assert client.get(reverse(page)).url == add
    client.post(add, {"code": code(client.get(add).context["secret"])})
    assert client.get(reverse("accounts:people")).status_code == 200


@pytest.mark.parametrize("setting", ["RETENTION_REQUIRE_TOTP", "RETENTION_REQUIRE_SSO"])
def test_approving_then_needs_a_recent_sign_in_and_no_token(admin, approver, viewer, settings, setting):
    enrol(approver)
    request = access.grant_roles(admin, user_id=viewer.user.pk, roles=["operator"], reason="On call now.")
    by_token = replace(approver, channel=Channel.API, signed_in_at=None)
    after_lunch = replace(approver, signed_in_at=timezone.now() - timedelta(minutes=16))
    check_assurance(by_token)

    setattr(settings, setting, True)

    for actor, why in ((by_token, "browser_only"), (after_lunch, "sign_in_again")):
        with pytest.raises(Forbidden) as refused:
            approve(actor, request)
        assert refused.value.code == why
    assert approve(approver, request).state == "approved"


def test_an_approver_without_the_required_app_cannot_approve(approver, settings):
    settings.RETENTION_REQUIRE_TOTP = True

    with pytest.raises(Forbidden, match="authenticator app"):
        check_assurance(approver)
