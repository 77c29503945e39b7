from django.urls import path

from retention.accounts.pages import invitations, link, me, people, sign_in, sso, totp

app_name = "accounts"
urlpatterns = [
    path("people/", people.people, name="people"),
    path("people/invite/", invitations.invite, name="invite"),
    path("people/invitations/<int:invitation_id>/resend/", invitations.resend, name="resend"),
    path("people/invitations/<int:invitation_id>/withdraw/", invitations.withdraw, name="withdraw"),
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
    path("accounts/me/authenticator/", totp.add_totp, name="add_totp"),
    path("accounts/me/authenticator/remove/", totp.remove_totp, name="remove_totp"),
    path("accounts/me/authenticator/codes/", totp.renew_codes, name="renew_codes"),
    path("accounts/confirm/", sign_in.confirm, name="confirm"),
    path("accounts/forgot/", link.forgot_password, name="forgot_password"),
    path("accounts/link/", link.open_link, name="link"),
    path("accounts/link/follow/", link.follow_link, name="follow_link"),
    path("accounts/sso/", sso.start, name="sso"),
]
