from importlib.util import find_spec
from urllib.parse import urlsplit

from retention.config.environment import bad_setting, env, is_loopback

RETENTION_SESSION_IDLE_MINUTES = env.whole_number("RETENTION_SESSION_IDLE_MINUTES", 60, least=5, most=43200)
RETENTION_SESSION_HOURS = env.whole_number("RETENTION_SESSION_HOURS", 12, least=1, most=720)
RETENTION_REQUIRE_SSO = env.bool("RETENTION_REQUIRE_SSO", False)
RETENTION_REQUIRE_TOTP = env.bool("RETENTION_REQUIRE_TOTP", False)
RETENTION_OIDC_ISSUER = env.str("RETENTION_OIDC_ISSUER", "")
RETENTION_OIDC_CLIENT_ID = env.str("RETENTION_OIDC_CLIENT_ID", "")
RETENTION_OIDC_CLIENT_SECRET = env.str("RETENTION_OIDC_CLIENT_SECRET", "")
RETENTION_OIDC_NAME = env.str("RETENTION_OIDC_NAME", "")


def _is_safe_issuer(text: str) -> bool:
    """An ID token is trusted because it comes straight from the provider, so that link must be TLS."""
    try:
        url = urlsplit(text)
        usable = url.hostname and url.port != 0 and not (url.query or url.fragment or url.username)
    except ValueError:
        return False
    return bool(usable) and (
        url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname or ""))
    )


_has_sso_extra = all(find_spec(module) for module in ("jwt", "oauthlib", "requests"))

if RETENTION_OIDC_ISSUER or RETENTION_OIDC_CLIENT_ID or RETENTION_OIDC_CLIENT_SECRET or RETENTION_REQUIRE_SSO:
    if not _is_safe_issuer(RETENTION_OIDC_ISSUER):
        raise bad_setting(
            "RETENTION_OIDC_ISSUER",
            "single sign-on needs the provider's https:// address, "
            "such as https://login.microsoftonline.com/TENANT_ID/v2.0.",
        )
    if urlsplit(RETENTION_OIDC_ISSUER).path.startswith(("/common/", "/organizations/")):
        raise bad_setting("RETENTION_OIDC_ISSUER", "write your own tenant's id for common or organizations.")
    if not RETENTION_OIDC_CLIENT_ID:
        raise bad_setting(
            "RETENTION_OIDC_CLIENT_ID", "write the client id that the provider gave the console."
        )
    if not RETENTION_OIDC_CLIENT_SECRET:
        raise bad_setting(
            "RETENTION_OIDC_CLIENT_SECRET", "write the secret that the provider gave the console."
        )
    if not _has_sso_extra:
        raise bad_setting(
            "RETENTION_OIDC_ISSUER", "install the sso extra: pip install 'retention-console[sso]'"
        )

# `socialaccount` is always there, so that switching single sign-on on needs no migration.
SIGN_IN_APPS = ["allauth", "allauth.account", "allauth.mfa", "allauth.socialaccount", "knox"]
if _has_sso_extra:
    SIGN_IN_APPS.append("allauth.socialaccount.providers.openid_connect")
SIGN_IN_MIDDLEWARE = [
    "allauth.account.middleware.AccountMiddleware",
    "retention.accounts.middleware.SessionRulesMiddleware",
]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
_validation = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_validation}.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": f"{_validation}.UserAttributeSimilarityValidator"},
    {"NAME": f"{_validation}.CommonPasswordValidator"},
    {"NAME": f"{_validation}.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
SESSION_COOKIE_AGE = RETENTION_SESSION_HOURS * 3600

ACCOUNT_ADAPTER = "retention.accounts.adapter.AccountAdapter"
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
ACCOUNT_SESSION_REMEMBER = True
# An office shares one address, so the limit on it is looser than the limit on one account.
ACCOUNT_RATE_LIMITS = {
    "login": None,
    "login_failed": "30/5m/ip,5/5m/key",
    "reset_password": "10/5m/ip,3/15m/key",
}
SOCIALACCOUNT_ADAPTER = "retention.accounts.views.oidc.ProviderAdapter"
MFA_TOTP_ISSUER = f"Retention Console {env.str('RETENTION_ENVIRONMENT', '')}".strip()
MFA_SUPPORTED_TYPES = ["totp", "recovery_codes"]
MFA_TOTP_TOLERANCE = 1  # a phone's clock may be half a minute out

CACHES = {
    "default": {"BACKEND": "retention.accounts.cache.SharedCache"},
    # django-q2 would otherwise write its statistics to the database twice a second.
    "process": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"},
}

KNOX_TOKEN_MODEL = "accounts.Token"
MIGRATION_MODULES = {"knox": None}  # they would make a table for the model that ours replaces
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer", "TOKEN_PREFIX": "rc_"}
