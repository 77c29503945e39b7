"""Ids that a page's address carries in its query."""

from django.core.exceptions import BadRequest
from django.http import HttpRequest

_MOST_DIGITS = 18  # what every engine's bigint holds


def required_id(request: HttpRequest, name: str) -> int:
    text = request.GET.get(name, "")
    if not (text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS):
        raise BadRequest(f"{name} is not an id")
    return int(text)


def optional_id(request: HttpRequest, name: str) -> int | None:
    return required_id(request, name) if request.GET.get(name) else None
