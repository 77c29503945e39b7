"""Paging by keyset, newest first, so that a late page costs what the first does."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.pagination import CursorPagination
from rest_framework.response import Response

from retention.web.addresses import optional_id

M = TypeVar("M", bound=Model)

PAGING_PARAMETERS = ("older", "newer", "cursor")


@dataclass(frozen=True)
class Page(Generic[M]):
    rows: list[M]
    next_url: str
    previous_url: str
    first_url: str

    def __iter__(self) -> Iterator[M]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


def keyset_page(request: HttpRequest, queryset: QuerySet[M], size: int = 50) -> Page[M]:
    older, newer = optional_id(request, "older"), optional_id(request, "newer")
    if newer is not None:
        above = list(queryset.filter(pk__gt=newer).order_by("pk")[: size + 1])
        if len(above) > size:
            return _page(request, above[:size][::-1], has_next=True, has_previous=True)
        older = None  # going back has reached the top, so show a full first page
    rest = queryset if older is None else queryset.filter(pk__lt=older)
    rows = list(rest.order_by("-pk")[: size + 1])
    return _page(request, rows[:size], has_next=len(rows) > size, has_previous=older is not None)


def page_url(request: HttpRequest, **position: Any) -> str:
    """This list, with its filters, at another position. With none, its first page."""
    query = request.GET.copy()
    for name in PAGING_PARAMETERS:
        query.pop(name, None)
    query.update(position)
    return f"?{query.urlencode()}"


def _page(request: HttpRequest, rows: list[M], *, has_next: bool, has_previous: bool) -> Page[M]:
    return Page(
        rows,
        next_url=page_url(request, older=rows[-1].pk) if has_next else "",
        previous_url=page_url(request, newer=rows[0].pk) if has_previous and rows else "",
        first_url=page_url(request) if has_previous else "",
    )


class NewestFirst(CursorPagination):
    ordering = "-id"
    page_size_query_param = "limit"
    max_page_size = 1000

    def paginate_queryset(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().paginate_queryset(*args, **kwargs)
        except (NotFound, ValueError, OverflowError):
            raise ValidationError({"cursor": [self.invalid_cursor_message]}) from None

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> Any:
        return {
            "type": "object",
            "required": ["results", "next"],
            "properties": {"results": schema, "next": {"type": "string", "format": "uri", "nullable": True}},
        }
