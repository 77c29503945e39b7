"""The routes that allauth reverses by name. Its sign-up, email and password pages are not mounted."""

from django.urls import path

from retention.accounts.pages import sign_in, sso

urlpatterns = [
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
