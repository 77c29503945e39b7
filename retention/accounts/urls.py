from django.urls import path

from retention.accounts import api
from retention.accounts.views import links, me, people, sign_in, sso

app_name = "accounts"
urlpatterns = [
    path("people/", people.people, name="people"),
    path("people/invite/", people.invite, name="invite"),
    path("people/invitations/<int:invitation_id>/resend/", people.resend, name="resend"),
    path("people/invitations/<int:invitation_id>/withdraw/", people.withdraw, name="withdraw"),
    path("people/<int:user_id>/", people.person, name="person"),
    path("people/<int:user_id>/grant/", people.grant, name="grant"),
    path("people/<int:user_id>/revoke/", people.revoke, name="revoke"),
    path("people/<int:user_id>/deactivate/", people.deactivate, name="deactivate"),
    path("people/<int:user_id>/reactivate/", people.reactivate, name="reactivate"),
    path("accounts/me/", me.me, name="me"),
    path("accounts/me/password/", me.change_password, name="change_password"),
    path("accounts/me/email/", me.change_email, name="change_email"),
    path("accounts/me/tokens/new/", me.new_token, name="new_token"),
    path("accounts/me/tokens/<int:token_id>/revoke/", me.revoke_token, name="revoke_token"),
    path("accounts/me/authenticator/", me.add_totp, name="add_totp"),
    path("accounts/me/authenticator/remove/", me.remove_totp, name="remove_totp"),
    path("accounts/me/authenticator/codes/", me.renew_codes, name="renew_codes"),
    path("accounts/confirm/", sign_in.confirm, name="confirm"),
    path("accounts/resume/", sign_in.resume, name="resume"),
    path("accounts/forgot/", links.forgot_password, name="forgot_password"),
    path("accounts/link/", links.open_link, name="link"),
    path("accounts/link/follow/", links.follow_link, name="follow_link"),
    path("accounts/sso/", sso.start, name="sso"),
]
api_urlpatterns = [
    path("people/", api.People.as_view(), name="people"),
    path("people/<int:id>/", api.Person.as_view(), name="person"),
    path("people/<int:id>/grant/", api.Grant.as_view(), name="person-grant"),
    path("people/<int:id>/revoke/", api.Revoke.as_view(), name="person-revoke"),
    path("people/<int:id>/deactivate/", api.Deactivate.as_view(), name="person-deactivate"),
    path("people/<int:id>/reactivate/", api.Reactivate.as_view(), name="person-reactivate"),
    path("approvers/", api.Approvers.as_view(), name="approvers"),
    path("invitations/", api.Invitations.as_view(), name="invitations"),
    path("invitations/<int:id>/", api.Withdraw.as_view(), name="invitation"),
    path("invitations/<int:id>/resend/", api.Resend.as_view(), name="invitation-resend"),
    path("me/", api.Me.as_view(), name="me"),
    path("me/tokens/", api.Tokens.as_view(), name="tokens"),
    path("me/tokens/<int:id>/", api.RevokeToken.as_view(), name="token"),
]
# allauth reverses these by name. Its sign-up, email and password pages are not mounted.
plain_urlpatterns = [
    path("accounts/login/", sign_in.SignIn.as_view(), name="account_login"),
    path("accounts/login/code/", sign_in.SecondStep.as_view(), name="mfa_authenticate"),
    path("accounts/logout/", sign_in.SignOut.as_view(), name="account_logout"),
    path(
        "accounts/sso/callback/",
        sso.callback,
        {"provider_id": sso.PROVIDER_ID},
        name="openid_connect_callback",
    ),
]
