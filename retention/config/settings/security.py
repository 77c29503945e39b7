import secrets

from retention.config.environment import env
from retention.config.settings.databases import RETENTION_DATA_DIR

_secret_file = RETENTION_DATA_DIR / "secret_key"
SECRET_KEY = env.str("RETENTION_SECRET_KEY", "") or (
    _secret_file.read_text().strip() if _secret_file.exists() else secrets.token_urlsafe(50)
)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "frame-ancestors": ["'none'"],
    }
}
