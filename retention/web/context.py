from typing import Any

from django.conf import settings
from django.http import HttpRequest

from retention.web.preferences import theme_of


def console(request: HttpRequest) -> dict[str, Any]:
    """Needs no database, so that error pages can use it too."""
    return {"environment": settings.RETENTION_ENVIRONMENT, "theme": theme_of(request)}
