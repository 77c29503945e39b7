import pytest

from tests.accounts.steps import open_link
from tests.support.people import api_of, person


def test_inviting_listing_sending_again_and_withdrawing(admin):
    api = api_of(admin)

    made = api.post("/api/v1/invitations/", {"name": "colleague", "email": "colleague@example.com"})
    route = f"/api/v1/invitations/{made.json()['id']}/"
    [listed] = api.get("/api/v1/invitations/").json()["results"]
    again = api.post(f"{route}resend/").json()

    assert made.status_code == 201
    assert made.json() == {**listed, "link": made.json()["link"]}
    assert "link" not in listed
    assert (listed["roles"], listed["state"], listed["inviter"]) == (["viewer"], "shown", "admin")
    assert open_link(again["link"]).answer.status_code == 200
    assert api.delete(route).status_code == 204
    assert api.delete(route).status_code == 404


def test_with_a_mail_server_the_answer_has_no_link(admin, deliver):
    body = api_of(admin).post("/api/v1/invitations/", {"name": "colleague", "email": "c@example.com"}).json()

    assert (body["link"], body["state"]) == (None, "sending")


def test_granting_answers_200_or_202(admin, approver, viewer):
    api, route = api_of(admin), f"/api/v1/people/{viewer.user.pk}/grant/"

    at_once = api.post(route, {"roles": ["auditor"]})
    asked = api.post(route, {"roles": ["operator"], "reason": "On call now."})

    assert (at_once.status_code, at_once.json()["roles"]) == (200, ["viewer", "auditor"])
    assert (asked.status_code, asked.json()["kind"], asked.json()["state"]) == (202, "access", "pending")


def test_taking_access_warns_once_the_quorum_is_lost(admin, approver, second_approver):
    api = api_of(admin)

    first = api.post(f"/api/v1/people/{approver.user.pk}/deactivate/").json()
    second = api.post(f"/api/v1/people/{second_approver.user.pk}/revoke/", {"roles": ["approver"]}).json()

    assert (first["active"], first["warning"]) == (False, None)
    assert "No request can be approved" in second["warning"]
    assert api.get("/api/v1/approvers/").json() == {
        "approvers": [],
        "approvals_required": 1,
        "reachable": False,
    }
    back = api.post(f"/api/v1/people/{approver.user.pk}/reactivate/", {"reason": "Back from leave."})
    assert (back.status_code, back.json()["code"]) == (409, "quorum_unreachable")


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "roles"),
        ({"roles": []}, "roles"),
        ({"roles": ["root"]}, "roles"),
        ({"roles": ["approver"]}, "reason"),
        ({"roles": ["auditor"], "email": "mine@example.com"}, "email"),
    ],
)
def test_bad_input_names_its_field(admin, viewer, body, field):
    answer = api_of(admin).post(f"/api/v1/people/{viewer.user.pk}/grant/", body)

    assert (answer.status_code, list(answer.json())) == (400, [field])


def test_an_admin_cannot_change_an_approvers_address_or_make_a_token(admin, approver):
    api, route = api_of(admin), f"/api/v1/people/{approver.user.pk}/"

    assert api.patch(route, {"email": "mine@example.com"}).status_code == 405
    assert api.post("/api/v1/me/tokens/", {"label": "Another"}).status_code == 405
    assert api.get(route).json()["email"] == "approver@example.com"


def test_an_id_past_any_integer_is_404(admin):
    assert api_of(admin).post(f"/api/v1/people/{10**30}/deactivate/").status_code == 404


def test_an_account_with_no_role_can_revoke_its_own_token(db):
    api = api_of(person("newcomer"))
    [token] = api.get("/api/v1/me/tokens/").json()["results"]

    assert api.get("/api/v1/approvers/").status_code == 403
    assert api.delete(f"/api/v1/me/tokens/{token['id']}/").status_code == 204
    assert api.get("/api/v1/me/").status_code == 401
