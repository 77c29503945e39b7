import secrets

from retention.config.environment import bad_setting, bracketed, env, is_loopback, networks, split_url
from retention.config.settings.databases import RETENTION_DATA_DIR

RETENTION_SECRET_KEY_PATH = RETENTION_DATA_DIR / "secret_key"
SECRET_KEY = env.str("RETENTION_SECRET_KEY", "")
if not SECRET_KEY:
    try:
        SECRET_KEY = RETENTION_SECRET_KEY_PATH.read_text(errors="replace").strip()
    except FileNotFoundError:
        SECRET_KEY = secrets.token_urlsafe(50)  # `migrate` saves it
    except OSError as error:
        raise bad_setting(
            "RETENTION_DATA_DIR", f"{RETENTION_SECRET_KEY_PATH} cannot be read ({error.strerror})."
        ) from None
if len(SECRET_KEY) < 50 or len(set(SECRET_KEY)) < 5:
    raise bad_setting(
        "RETENTION_SECRET_KEY",
        f"it, or else {RETENTION_SECRET_KEY_PATH}, must hold 50 or more random characters. "
        "Make some with: openssl rand -hex 32",
    )

_advice = "write the address that people open, with no path, such as https://retention.example.com."
_url = split_url(
    "RETENTION_PUBLIC_URL",
    env.str("RETENTION_PUBLIC_URL", "http://127.0.0.1:8000"),
    schemes=("http", "https"),
    advice=_advice,
)
if "@" in _url.netloc or "*" in _url.netloc:
    raise bad_setting("RETENTION_PUBLIC_URL", _advice)
_host, _https = _url.hostname or "", _url.scheme == "https"
_port = "" if _url.port in (None, 443 if _https else 80) else f":{_url.port}"

RETENTION_PUBLIC_URL = f"{_url.scheme}://{bracketed(_host)}{_port}"
RETENTION_ALLOW_HTTP = env.bool("RETENTION_ALLOW_HTTP", False)
RETENTION_TRUSTED_PROXIES = networks("RETENTION_TRUSTED_PROXIES", env.str("RETENTION_TRUSTED_PROXIES", ""))

if not (_https or is_loopback(_host) or RETENTION_ALLOW_HTTP):
    raise bad_setting(
        "RETENTION_PUBLIC_URL",
        "passwords would cross the network unencrypted. Use https:// behind a TLS proxy, "
        "or accept that with RETENTION_ALLOW_HTTP=true.",
    )
if _https and not RETENTION_TRUSTED_PROXIES:
    raise bad_setting(
        "RETENTION_TRUSTED_PROXIES",
        "an https:// public URL needs the address that your TLS proxy connects from, such as 127.0.0.1.",
    )

ALLOWED_HOSTS = list(dict.fromkeys([bracketed(_host), "127.0.0.1", "localhost", "[::1]"]))
CSRF_TRUSTED_ORIGINS = [RETENTION_PUBLIC_URL]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = LANGUAGE_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SECURE_SSL_HOST = f"{bracketed(_host)}{_port}"
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
SECURE_HSTS_INCLUDE_SUBDOMAINS = True
# Joining the browsers' HSTS preload list is a decision for the whole domain, not for one console in it.
SILENCED_SYSTEM_CHECKS = ["security.W021"]

# Enough for a filter of 100,000 job ids.
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 1024 * 1024

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
