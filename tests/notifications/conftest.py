import pytest


@pytest.fixture(autouse=True)
def mail_is_on(db, settings):
    settings.RETENTION_MAIL_ENABLED = True
    settings.RETENTION_ENVIRONMENT = "Production"
    settings.RETENTION_PUBLIC_URL = "https://retention.example.com"
