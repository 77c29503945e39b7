"""Where exports and keys are kept."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from retention.config.environment import env
from retention.config.settings.databases import RETENTION_DATA_DIR

RETENTION_KEYS_DIR = env.folder("RETENTION_KEYS_DIR", RETENTION_DATA_DIR / "keys").resolve()


def _export_storage() -> dict[str, Any]:
    place = env.str("RETENTION_EXPORT_STORAGE", "")
    if place.lower().startswith("s3://"):
        return {"BACKEND": "retention.storage.s3.BucketStorage", "OPTIONS": _bucket_options(place)}
    location = (
        env.folder("RETENTION_EXPORT_STORAGE", RETENTION_DATA_DIR / "exports") if "://" not in place else None
    )
    if not (location and location.is_absolute()):
        raise ImproperlyConfigured(
            "RETENTION_EXPORT_STORAGE: write s3://BUCKET/PREFIX or the absolute path of a folder, "
            "or leave it unset to use the data folder."
        )
    if not place and env.str("RETENTION_S3_ENDPOINT_URL", ""):
        raise ImproperlyConfigured(
            "RETENTION_EXPORT_STORAGE: write s3://BUCKET/PREFIX, or unset RETENTION_S3_ENDPOINT_URL."
        )
    return {"BACKEND": "retention.storage.folder.FolderStorage", "OPTIONS": {"location": location}}


def _bucket_options(url: str) -> dict[str, Any]:
    bucket, _, prefix = url[len("s3://") :].partition("/")
    if not bucket or any(mark in url[len("s3://") :] for mark in ("@", "?", "#", "..", '"')) or ":" in bucket:
        raise ImproperlyConfigured(
            "RETENTION_EXPORT_STORAGE: write s3://BUCKET or s3://BUCKET/PREFIX. The server goes in "
            "RETENTION_S3_ENDPOINT_URL, and credentials in RETENTION_S3_ACCESS_KEY_ID and "
            "RETENTION_S3_SECRET_ACCESS_KEY."
        )
    if not (find_spec("storages") and find_spec("boto3")):
        raise ImproperlyConfigured(
            "RETENTION_EXPORT_STORAGE: S3 needs an extra. Run: pip install 'retention-console[s3]'"
        )
    key_id = env.str("RETENTION_S3_ACCESS_KEY_ID", "")
    secret = env.str("RETENTION_S3_SECRET_ACCESS_KEY", "")
    if bool(key_id) != bool(secret):
        raise ImproperlyConfigured(
            "RETENTION_S3_ACCESS_KEY_ID and RETENTION_S3_SECRET_ACCESS_KEY: set both, "
            "or neither to use the machine's own AWS credentials."
        )
    given = {
        "bucket_name": bucket,
        "location": unquote(prefix).strip("/"),
        "endpoint_url": _endpoint(),
        "region_name": env.str("RETENTION_S3_REGION", ""),
        "access_key": key_id,
        "secret_key": secret,
    }
    return {name: value for name, value in given.items() if value}


def _endpoint() -> str:
    endpoint = env.str("RETENTION_S3_ENDPOINT_URL", "")
    try:
        parts = urlsplit(endpoint)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if endpoint and (not usable or "@" in endpoint):
        raise ImproperlyConfigured(
            "RETENTION_S3_ENDPOINT_URL: write an address such as https://s3.example.com:9000, "
            "with no credentials in it."
        )
    return endpoint


RETENTION_EXPORT_ENCRYPTION = env.choice("RETENTION_EXPORT_ENCRYPTION", ("age", "none"), "age")
STORAGES = {
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    "exports": _export_storage(),
}
