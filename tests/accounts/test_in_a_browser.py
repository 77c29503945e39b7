import pytest

from retention.accounts import access, invitations
from retention.accounts.roles import granted
from retention.core.actors import SHELL
from tests.accounts.steps import NEW_PASSWORD, code, link_in
from tests.support.browser import check_page
from tests.support.installation import PASSWORD
from tests.support.people import person

pytestmark = pytest.mark.journey
on_two_devices = pytest.mark.parametrize(
    "device", [{}, {"phone": True, "dark": True}], ids=["desktop", "dark phone"]
)


@pytest.fixture(autouse=True)
def _links_lead_here(settings, live_server):
    settings.RETENTION_PUBLIC_URL = live_server.url


def follow(page, name, role="button"):
    """Every page on the way is checked."""
    with page.expect_navigation():
        page.locator("main").get_by_role(role, name=name, exact=True).click()
    check_page(page)


def fill(page, **fields):
    for name, value in fields.items():
        page.locator(f"main [name={name}]").fill(value)


@on_two_devices
def test_a_person_is_invited_and_a_second_person_agrees_to_their_role(page_of, admin, approver, device):
    longest = person("n" * 64, "operator", "auditor", "payload_reader", email=f"{'a' * 60}@example.com")
    access.deactivate(SHELL, user_id=longest.user.pk)
    invitations.invite(admin, name="m" * 64, email=f"{'b' * 60}@example.com")
    page, newcomer, second = (page_of(who, **device) for who in (admin, None, approver))

    page.goto("/people/")
    check_page(page)
    follow(page, "Invite a person", "link")
    fill(page, name="Adm1n", email="colleague@example.com")
    follow(page, "Make the link")
    assert "one that looks like it" in page.inner_text("main")
    fill(page, name="colleague")
    follow(page, "Make the link")

    newcomer.goto(page.get_by_text("/accounts/link/#").inner_text())
    newcomer.get_by_role("heading", name="Accept your invitation").wait_for()
    check_page(newcomer)
    fill(newcomer, password=NEW_PASSWORD, again=NEW_PASSWORD)
    newcomer.get_by_role("button", name="Set the password and sign in").click()
    newcomer.wait_for_url(lambda url: "/accounts/" not in url)

    page.goto("/people/")
    page.get_by_role("link", name="colleague").click()
    follow(page, "Grant roles", "link")
    page.get_by_role("checkbox", name="Operator").check()
    fill(page, reason="Joins the on-call rota.")
    follow(page, "Grant, or ask for approval")
    assert "You made this request" in page.inner_text("main")

    second.goto("/requests/")
    check_page(second)
    follow(second, "Grant Operator to colleague", "link")
    assert "The inviter saw the invitation link" in second.inner_text("main")
    second.get_by_label("I have asked this person myself").check()
    follow(second, "Approve access for colleague")

    newcomer.goto("/accounts/me/")
    assert "Edits policies" in newcomer.inner_text("main")
    page.goto(longest.user.get_absolute_url())
    check_page(page)
    follow(page, "Reactivate", "link")


@on_two_devices
def test_an_admin_is_warned_before_the_last_approver_goes(page_of, admin, approver, device):
    page = page_of(admin, **device)

    page.goto(approver.user.get_absolute_url())
    follow(page, "Deactivate", "link")
    assert "Too few approvers would be left" in page.inner_text("main")
    page.go_back()
    follow(page, "Revoke roles", "link")
    page.get_by_role("checkbox", name="Approver").check()
    follow(page, "Revoke")

    assert "No request can be approved" in page.inner_text("main")
    assert granted(approver.user) == []


@on_two_devices
def test_a_person_makes_a_token_adds_an_app_and_signs_in_with_it(page_of, operator, device):
    page = page_of(operator, **device)

    page.goto("/accounts/me/")
    check_page(page)
    follow(page, "New token", "link")
    fill(page, label="Nightly report")
    follow(page, "Make the token")
    bearer = {"Authorization": f"Bearer {page.get_by_text('rc_').inner_text()}"}
    assert page.request.get("/api/v1/me/", headers=bearer).ok
    page.goto("/accounts/me/")
    follow(page, "Add an app", "link")
    secret = page.locator("main code").inner_text()
    fill(page, code=code(secret))
    follow(page, "Add the app")
    recovery_code = page.locator("#recovery-codes li").first.inner_text()
    follow(page, "I have saved them", "link")
    for address in (
        "/accounts/me/password/",
        "/accounts/me/email/",
        "/accounts/confirm/",
        "/accounts/logout/",
    ):
        page.goto(address)
        check_page(page)
    follow(page, "Sign out")

    page.goto("/accounts/me/")
    fill(page, login="operator", password="a wrong guess")
    follow(page, "Sign in")
    fill(page, password=PASSWORD)
    follow(page, "Sign in")
    fill(page, code=recovery_code)
    follow(page, "Sign in")
    assert "9 recovery codes left" in page.inner_text("main")


def test_a_forgotten_password_is_reset_without_scripts_too(page_of, viewer, deliver, settings, live_server):
    settings.RETENTION_PUBLIC_URL = live_server.url
    page = page_of(None, phone=True)
    page.goto("/accounts/login/")
    follow(page, "Forgot your password?", "link")
    fill(page, email="viewer@example.com")
    follow(page, "Email me a link")
    link = link_in(deliver()[0])

    plain = page_of(None, java_script_enabled=False)
    plain.goto(link)
    fill(plain, link=link)
    plain.get_by_role("button", name="Continue").click()
    fill(plain, password=NEW_PASSWORD, again=NEW_PASSWORD)
    plain.get_by_role("button", name="Set the password and sign in").click()
    plain.goto("/accounts/me/")
    assert "viewer@example.com" in plain.inner_text("main")

    page.goto(link)
    page.get_by_role("heading", name="This link does not work").wait_for()
    check_page(page)


def test_single_sign_on_leaves_for_the_provider_and_comes_back(page_of, admin, provider, settings):
    settings.RETENTION_REQUIRE_SSO, settings.RETENTION_OIDC_NAME = True, "Entra ID"
    provider.know("s1", email="colleague@example.com")
    page = page_of(None, dark=True)
    page.goto("/accounts/login/")
    check_page(page)
    page.goto(invitations.invite(admin, name="colleague", email="colleague@example.com").url)
    page.get_by_role("heading", name="Accept your invitation").wait_for()
    check_page(page)
    # The provider's own page names a stylesheet on the internet, which no test may ask for.
    page.route(lambda url: not url.startswith("http://localhost:"), lambda route: route.abort())

    page.get_by_role("button", name="Continue with Entra ID").click()
    page.locator("input[name=sub]").fill("s1")
    page.locator("input[name=sub]").press("Enter")
    page.wait_for_url(lambda url: url.startswith(settings.RETENTION_PUBLIC_URL))

    page.goto("/accounts/me/")
    assert "Connected as colleague@example.com" in page.inner_text("main")
