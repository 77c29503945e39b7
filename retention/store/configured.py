"""The job store that the settings name."""

from typing import Any

from django.conf import settings
from django.utils.translation import gettext as _

from retention.store.addresses import check_schema, parse_address
from retention.store.ado import BadAddress
from retention.store.drivers import require_driver
from retention.store.errors import StoreNotConfigured


def configured_database(*, with_driver: bool = False) -> dict[str, Any]:
    if not settings.RETENTION_STORE_URL:
        raise StoreNotConfigured(
            _(
                "RETENTION_STORE_URL is not set."
                " Set it to the connection string in the queue's appsettings.json."
            )
        )
    try:
        database = parse_address(settings.RETENTION_STORE_URL)
        if with_driver:
            require_driver(database)
    except BadAddress as error:
        raise StoreNotConfigured(f"RETENTION_STORE_URL: {error}") from None
    return database


def configured_schema() -> str:
    try:
        return check_schema(settings.RETENTION_STORE_SCHEMA)
    except BadAddress as error:
        raise StoreNotConfigured(f"RETENTION_STORE_SCHEMA: {error}") from None
