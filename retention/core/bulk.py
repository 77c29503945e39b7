"""Writing and removing many rows of the console database, without a model instance for each."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connection
from django.db.models import Model, QuerySet

from retention.core.chunks import PARAMETERS_PER_QUERY, chunks

_ROWS_PER_DELETE = 2000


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
