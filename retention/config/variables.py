"""Catching a misspelt variable, which would otherwise leave a default in force without a word."""

import difflib
import os
import re

from retention.config.environment import bad_setting

PREFIX = "RETENTION_"
KNOWN = (
    *("DATA_DIR", "DATABASE_URL", "STORE_URL", "STORE_SCHEMA", "ENVIRONMENT"),
    *("BATCH_SIZE", "DUTY_CYCLE", "LEASE_SECONDS"),
    *("PUBLIC_URL", "TRUSTED_PROXIES", "ALLOW_HTTP", "SECRET_KEY"),
    *("MAIL_URL", "MAIL_FROM", "CHAT_URLS", "METRICS_TOKEN", "LOG_FORMAT", "LOG_LEVEL"),
    *("KEYS_DIR", "EXPORT_STORAGE", "EXPORT_ENCRYPTION"),
    *("S3_ENDPOINT_URL", "S3_REGION", "S3_ACCESS_KEY_ID", "S3_SECRET_ACCESS_KEY"),
    *("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET", "OIDC_NAME"),
    *("REQUIRE_SSO", "REQUIRE_TOTP", "SESSION_HOURS", "SESSION_IDLE_MINUTES"),
)
# What Kubernetes sets for each Service in the namespace: one named retention-database gives DATABASE_PORT.
_OF_A_SERVICE = re.compile(
    r"(^|_)(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT(_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)?)$"
)


def check_names() -> list[str]:
    """Refuse a near miss. Only warn of the rest, since other programs make up names with our prefix."""
    warnings = []
    for variable in sorted(os.environ):
        if not variable.startswith(PREFIX) or variable.startswith(f"{PREFIX}TEST_"):
            continue
        name = variable.removeprefix(PREFIX).removesuffix("_FILE")
        if name in KNOWN:
            continue
        close = difflib.get_close_matches(name.upper(), KNOWN, n=1, cutoff=0.8)
        if close and not _OF_A_SERVICE.search(name):
            raise bad_setting(variable, f"there is no such setting. Did you mean {PREFIX}{close[0]}?")
        warnings.append(f"{variable}: there is no such setting, so it is ignored.")
    return warnings
