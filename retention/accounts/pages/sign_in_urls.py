"""The routes that allauth reverses by name. Its sign-up, email and password pages are not mounted."""

from allauth.account import views as account_views
from allauth.mfa.base import views as mfa_views
from django.urls import path

urlpatterns = [
    path("accounts/login/", account_views.login, name="account_login"),
    path("accounts/login/code/", mfa_views.authenticate, name="mfa_authenticate"),
    path("accounts/logout/", account_views.logout, name="account_logout"),
]
