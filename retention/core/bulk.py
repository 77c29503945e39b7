"""Reading, writing and removing many rows of the console database."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import orjson
from django.db import connection
from django.db.models import Aggregate, Field, Model, QuerySet
from django.db.models.expressions import RawSQL

T = TypeVar("T")

# SQL Server takes 2,100 parameters in a statement; this leaves room for the query's others.
PARAMETERS_PER_QUERY = 2000

_ROWS_PER_DELETE = 2000


class _JsonArray(Aggregate):
    function, output_field = "json_agg", Field()  # which the driver has decoded


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def among(texts: Iterable[str]) -> Iterator[Iterable[str] | RawSQL]:
    """For `__in`, one query each. Preparing a parameter for each text takes longer than looking it up."""
    if connection.vendor != "postgresql":
        yield from chunks(texts, PARAMETERS_PER_QUERY)
    elif listed := list(texts):
        yield RawSQL("SELECT json_array_elements_text(%s::json)", [orjson.dumps(listed).decode()])


def all_texts(rows: QuerySet[Any], field: str) -> list[str]:
    """One field of each row, in no order. Fetching a row for each text takes longer than finding it."""
    if connection.vendor != "postgresql":
        return list(rows.values_list(field, flat=True))
    return rows.aggregate(texts=_JsonArray(field))["texts"] or []


def pages_of(rows: QuerySet[Any, Any], *, after: int = 0) -> Iterator[list[Any]]:
    """In the order of `pk`, with no cursor open in between. A page's ids fit in one query."""
    while page := list(rows.filter(pk__gt=after).order_by("pk")[:PARAMETERS_PER_QUERY]):
        yield page
        after = page[-1].pk


def insert_many(model: type[Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Values must be text, numbers or None. Call it inside a transaction."""
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
            return
        one_row = f"({', '.join(['%s'] * len(columns))})"
        # Half the limit, because SQLite before 3.32 takes only 999 parameters.
        for chunk in chunks(rows, PARAMETERS_PER_QUERY // 2 // len(columns) - 1):
            values = [value for row in chunk for value in row]
            cursor.execute(f"INSERT INTO {target} VALUES {', '.join([one_row] * len(chunk))}", values)


def delete_in_steps(rows: QuerySet[Any]) -> None:
    """Many short transactions, so that nobody waits long for the console database."""
    while ids := list(rows.order_by().values_list("pk", flat=True)[:_ROWS_PER_DELETE]):
        rows.model._default_manager.filter(pk__in=ids).delete()
