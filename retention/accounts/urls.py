from django.urls import path

from retention.accounts.api import invitations as api_invitations
from retention.accounts.api import me as api_me
from retention.accounts.api import people as api_people
from retention.accounts.pages import invitations as pages_invitations
from retention.accounts.pages import link as pages_link
from retention.accounts.pages import me as pages_me
from retention.accounts.pages import people as pages_people
from retention.accounts.pages import sign_in as pages_sign_in
from retention.accounts.pages import sso as pages_sso
from retention.accounts.pages import totp as pages_totp

app_name = "accounts"
urlpatterns = [
    path("people/", pages_people.people, name="people"),
    path("people/invite/", pages_invitations.invite, name="invite"),
    path("people/invitations/<int:invitation_id>/resend/", pages_invitations.resend, name="resend"),
    path("people/invitations/<int:invitation_id>/withdraw/", pages_invitations.withdraw, name="withdraw"),
    path("people/<int:user_id>/", pages_people.person, name="person"),
    path("people/<int:user_id>/grant/", pages_people.grant, name="grant"),
    path("people/<int:user_id>/revoke/", pages_people.revoke, name="revoke"),
    path("people/<int:user_id>/deactivate/", pages_people.deactivate, name="deactivate"),
    path("people/<int:user_id>/reactivate/", pages_people.reactivate, name="reactivate"),
    path("accounts/me/", pages_me.me, name="me"),
    path("accounts/me/password/", pages_me.change_password, name="change_password"),
    path("accounts/me/email/", pages_me.change_email, name="change_email"),
    path("accounts/me/tokens/new/", pages_me.new_token, name="new_token"),
    path("accounts/me/tokens/<int:token_id>/revoke/", pages_me.revoke_token, name="revoke_token"),
    path("accounts/me/authenticator/", pages_totp.add_totp, name="add_totp"),
    path("accounts/me/authenticator/remove/", pages_totp.remove_totp, name="remove_totp"),
    path("accounts/me/authenticator/codes/", pages_totp.renew_codes, name="renew_codes"),
    path("accounts/confirm/", pages_sign_in.confirm, name="confirm"),
    path("accounts/forgot/", pages_link.forgot_password, name="forgot_password"),
    path("accounts/link/", pages_link.open_link, name="link"),
    path("accounts/link/follow/", pages_link.follow_link, name="follow_link"),
    path("accounts/sso/", pages_sso.start, name="sso"),
]
api_urlpatterns = [
    path("people/", api_people.People.as_view(), name="people"),
    path("people/<int:id>/", api_people.Person.as_view(), name="person"),
    path("people/<int:id>/grant/", api_people.Grant.as_view(), name="person-grant"),
    path("people/<int:id>/revoke/", api_people.Revoke.as_view(), name="person-revoke"),
    path("people/<int:id>/deactivate/", api_people.Deactivate.as_view(), name="person-deactivate"),
    path("people/<int:id>/reactivate/", api_people.Reactivate.as_view(), name="person-reactivate"),
    path("approvers/", api_people.Approvers.as_view(), name="approvers"),
    path("invitations/", api_invitations.Invitations.as_view(), name="invitations"),
    path("invitations/<int:id>/", api_invitations.Withdraw.as_view(), name="invitation"),
    path("invitations/<int:id>/resend/", api_invitations.Resend.as_view(), name="invitation-resend"),
    path("me/", api_me.Me.as_view(), name="me"),
    path("me/tokens/", api_me.Tokens.as_view(), name="tokens"),
    path("me/tokens/<int:id>/", api_me.RevokeToken.as_view(), name="token"),
]
# allauth reverses these by name. Its sign-up, email and password pages are not mounted.
plain_urlpatterns = [
    path("accounts/login/", pages_sign_in.SignIn.as_view(), name="account_login"),
    path("accounts/login/code/", pages_sign_in.SecondStep.as_view(), name="mfa_authenticate"),
    path("accounts/logout/", pages_sign_in.SignOut.as_view(), name="account_logout"),
    path(
        "accounts/sso/callback/",
        pages_sso.callback,
        {"provider_id": pages_sso.PROVIDER_ID},
        name="openid_connect_callback",
    ),
]
