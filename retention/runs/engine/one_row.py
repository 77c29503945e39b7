"""Reading and updating one row without the ORM's query compiler.

Only for the journal, where compiling its few statements took as long as deleting a batch.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any

from django.db import connection, connections
from django.db.models import Field, Model

Values = Mapping[str, Any]


def read_value(model: type[Model], name: str, *, where: Values) -> Any:
    """For a column of numbers or text. The row must exist."""
    conditions, parameters = _terms(model, where, "{0} = %s")
    sql = f"SELECT {_column(model, name)} FROM {_table(model)} WHERE {' AND '.join(conditions)}"
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return cursor.fetchall()[0][0]


def update_row(model: type[Model], *, where: Values, values: Values, add: Values | None = None) -> bool:
    """Sets `values`, raises the columns in `add`, and tells whether a row matched."""
    settings, set_to = _terms(model, values, "{0} = %s")
    sums, amounts = _terms(model, add or {}, "{0} = {0} + %s")
    conditions, wanted = _terms(model, where, "{0} = %s")
    sql = f"UPDATE {_table(model)} SET {', '.join(settings + sums)} WHERE {' AND '.join(conditions)}"
    if connection.vendor == "microsoft":
        sql = f"SET NOCOUNT OFF; {sql}"  # mssql-django's inserts turn row counts off for the session
    with connection.cursor() as cursor:
        cursor.execute(sql, set_to + amounts + wanted)
        return cursor.rowcount > 0


def _terms(model: type[Model], values: Values, form: str) -> tuple[list[str], list[Any]]:
    database = connections["default"]  # each use of the proxy is a look-up
    return (
        [form.format(_column(model, name)) for name in values],
        [_field(model, name).get_db_prep_save(value, database) for name, value in values.items()],
    )


@cache
def _field(model: type[Model], name: str) -> "Field[Any, Any]":
    field = model._meta.get_field(name)
    assert isinstance(field, Field)
    return field


@cache
def _column(model: type[Model], name: str) -> str:
    return connection.ops.quote_name(str(_field(model, name).column))


def _table(model: type[Model]) -> str:
    return connection.ops.quote_name(model._meta.db_table)
