from retention.config.settings.databases import RETENTION_DATA_DIR

STORAGES = {
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
    "exports": {
        "BACKEND": "django.core.files.storage.FileSystemStorage",
        "OPTIONS": {"location": RETENTION_DATA_DIR / "exports"},
    },
}
